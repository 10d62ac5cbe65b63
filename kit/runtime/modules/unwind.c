#include "unwind.h"

#include "modules.h"
#include "runtime/arch/frame_rule.h"
#include "runtime/arch/go_frames.h"
#include "runtime/base/text.h"

enum { CACHED_RULES = 128, WIDE_CACHED_RULES = 4096, MAX_PLUMBING_FRAMES = 32 };

struct cached_rule {
    uintptr_t pc;
    struct frame_rule rule;
};

static LOOKUP_CACHE struct cached_rule cache[CACHED_RULES];

/* Whole stacks meet many more functions. These rules lie in the order of their first use, since
 * each page that a run touches costs it a fault. */
static struct {
    bool is_used;
    uint16_t latest;
    uint16_t places[WIDE_CACHED_RULES]; /* by hash, in `rules` */
    struct cached_rule rules[WIDE_CACHED_RULES];
} wide;

void unwind_forget(void)
{
    memset(cache, 0, sizeof cache);
    if (wide.is_used)
        memset(wide.rules, 0, sizeof wide.rules);
}

/* The entry that has the rule for `pc`, or else one that may be given it. */
static struct cached_rule *wide_entry(uintptr_t pc)
{
    uint16_t *place = &wide.places[(pc ^ pc >> 12) % WIDE_CACHED_RULES];
    if (wide.rules[*place].pc != pc)
        *place = wide.latest = (wide.latest + 1U) % WIDE_CACHED_RULES;
    return &wide.rules[*place];
}

static bool fetch(uintptr_t address, bool check, uintptr_t *value)
{
    if (check && !is_still_readable((const void *)address))
        return false;
    *value = *(const uintptr_t *)address;
    return true;
}

static bool returns_from_signal(uintptr_t pc, bool check)
{
    uintptr_t found = 0;
    return fetch(pc, check, &found) && found == SIGNAL_RETURN_CODE;
}

static bool step(struct cursor *cursor, bool check)
{
    if (frame_is_called_from(cursor)) {
        *cursor = frame_origin(cursor);
        return true;
    }
    const struct module *module = module_at(cursor->pc);
    if (!module)
        return false;
    const uintptr_t pc = cursor->pc - !cursor->exact;
    struct cached_rule *cached =
        check && wide.is_used ? wide_entry(pc) : &cache[(pc ^ pc >> 7) % CACHED_RULES];
    /* Code that has a rule in the cache has been read before. */
    const bool is_read = cached->pc == pc && cached->rule.base != FRAME_UNKNOWN;
    if (returns_from_signal(cursor->pc, check && !is_read)) {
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
    if (rule->base == FRAME_BEHIND_BP && !fetch(frame, check, &frame))
        return false;
    struct cursor next = {.sp = frame, .bp = cursor->bp, .exact = rule->interrupts};
    if (!fetch(frame + (uintptr_t)rule->return_offset, check, &next.pc))
        return false;
    const uintptr_t saved_bp =
        rule->base == FRAME_BEHIND_BP ? cursor->bp : frame + (uintptr_t)rule->bp_offset;
    if (saved_bp != frame && !fetch(saved_bp, check, &next.bp))
        return false;
    *cursor = next;
    return next.pc != 0;
}

bool unwind_step_safely(struct cursor *cursor)
{
    readable_forget();
    return step(cursor, true);
}

bool unwind_step_along(struct cursor *cursor)
{
    wide.is_used = true;
    return step(cursor, true);
}

site_key unwind_site(const struct caller *caller)
{
    struct cursor cursor = {caller->pc, caller->sp, caller->bp, false};
    for (int depth = 0; depth < MAX_PLUMBING_FRAMES; depth++) {
        const struct module *module = module_at(cursor.pc);
        if (!module_is_plumbing(module, cursor.pc))
            return module_site(module, cursor.pc - 1);
        if (!step(&cursor, false))
            break;
    }
    return module_site(module_at(caller->pc), caller->pc);
}

bool unwind_is_from_library(const struct caller *caller)
{
    struct cursor cursor = {caller->pc, caller->sp, caller->bp, false};
    const struct module *inner = module_at(cursor.pc);
    return module_is_library(inner, cursor.pc) && step(&cursor, false) &&
           module_at(cursor.pc) == inner && module_is_library(inner, cursor.pc);
}
