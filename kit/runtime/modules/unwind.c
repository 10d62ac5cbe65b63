#include "unwind.h"

#include "modules.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/frame_rule.h"
#include "runtime/arch/go_frames.h"
#include "runtime/base/text.h"

#include <errno.h>

enum { CACHED_RULES = 128, WIDE_CACHED_RULES = 4096, MAX_PLUMBING_FRAMES = 32, PAGE_BYTES = 4096 };

struct cached_rule {
    uintptr_t pc;
    struct frame_rule rule;
};

static LOOKUP_CACHE struct cached_rule cache[CACHED_RULES];

/* Whole stacks meet many more functions. Only the runs that take them touch these pages. */
static struct cached_rule wide_cache[WIDE_CACHED_RULES];
static bool wide_cache_used;

bool is_readable(const void *address)
{
    /* The kernel copies the set before it rejects the operation. */
    return address && KERNEL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != -EFAULT;
}

void unwind_forget(void)
{
    memset(cache, 0, sizeof cache);
    if (wide_cache_used)
        memset(wide_cache, 0, sizeof wide_cache);
}

/* `known` is NULL for no check, and else as in unwind_step_along. */
static bool fetch(uintptr_t address, uintptr_t *known, uintptr_t *value)
{
    const uintptr_t page = address | (PAGE_BYTES - 1);
    if (known && (*known != page || address + sizeof *value - 1 > page)) {
        if (!is_readable((const void *)address))
            return false;
        *known = page;
    }
    *value = *(const uintptr_t *)address;
    return true;
}

static bool returns_from_signal(uintptr_t pc, bool check)
{
    uintptr_t found = 0;
    return fetch(pc, check ? &(uintptr_t){0} : NULL, &found) && found == SIGNAL_RETURN_CODE;
}

static bool step(struct cursor *cursor, uintptr_t *known)
{
    if (frame_is_called_from(cursor)) {
        *cursor = frame_origin(cursor);
        return true;
    }
    const struct module *module = module_at(cursor->pc);
    if (!module)
        return false;
    const uintptr_t pc = cursor->pc - !cursor->exact;
    struct cached_rule *cached = known && wide_cache_used
                                     ? &wide_cache[(pc ^ pc >> 12) % WIDE_CACHED_RULES]
                                     : &cache[(pc ^ pc >> 7) % CACHED_RULES];
    /* Code that has a rule in the cache has been read before. */
    const bool is_read = cached->pc == pc && cached->rule.base != FRAME_UNKNOWN;
    if (returns_from_signal(cursor->pc, known && !is_read)) {
        *cursor = frame_under_signal(cursor);
        return true;
    }
    if (cached->pc != pc) {
        cached->rule = frame_rule_find(module->unwind_index, module->patch, module->bias, pc);
        cached->pc = pc;
    }
    const struct frame_rule *rule = &cached->rule;
    if (rule->base == FRAME_UNKNOWN)
        return false;
    uintptr_t frame =
        (rule->base == FRAME_FROM_SP ? cursor->sp : cursor->bp) + (uintptr_t)rule->offset;
    if (rule->base == FRAME_BEHIND_BP && !fetch(frame, known, &frame))
        return false;
    struct cursor next = {.sp = frame, .bp = cursor->bp, .exact = rule->interrupts};
    if (!fetch(frame + (uintptr_t)rule->return_offset, known, &next.pc))
        return false;
    const uintptr_t saved_bp =
        rule->base == FRAME_BEHIND_BP ? cursor->bp : frame + (uintptr_t)rule->bp_offset;
    if (saved_bp != frame && !fetch(saved_bp, known, &next.bp))
        return false;
    *cursor = next;
    return next.pc != 0;
}

bool unwind_step_safely(struct cursor *cursor)
{
    return step(cursor, &(uintptr_t){0});
}

bool unwind_step_along(struct cursor *cursor, uintptr_t *known)
{
    wide_cache_used = true;
    return step(cursor, known);
}

site_key unwind_site(const struct caller *caller)
{
    struct cursor cursor = {caller->pc, caller->sp, caller->bp, false};
    for (int depth = 0; depth < MAX_PLUMBING_FRAMES; depth++) {
        const struct module *module = module_at(cursor.pc);
        if (!module_is_plumbing(module, cursor.pc))
            return module_site(module, cursor.pc - 1);
        if (!step(&cursor, NULL))
            break;
    }
    return module_site(module_at(caller->pc), caller->pc);
}

bool unwind_is_from_library(const struct caller *caller)
{
    struct cursor cursor = {caller->pc, caller->sp, caller->bp, false};
    const struct module *inner = module_at(cursor.pc);
    return module_is_library(inner, cursor.pc) && step(&cursor, NULL) &&
           module_at(cursor.pc) == inner && module_is_library(inner, cursor.pc);
}
