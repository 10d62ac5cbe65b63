#include "unwind.h"

#include "modules.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/frame_rule.h"
#include "runtime/base/text.h"

#include <errno.h>

enum { CACHED_RULES = 128, MAX_PLUMBING_FRAMES = 32 };

static struct {
    uintptr_t pc;
    struct frame_rule rule;
} cache[CACHED_RULES];

bool is_readable(const void *address)
{
    /* The kernel copies the set before it rejects the operation. */
    return address && KERNEL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != -EFAULT;
}

void unwind_forget(void)
{
    memset(cache, 0, sizeof cache);
}

static bool fetch(uintptr_t address, bool check, uintptr_t *value)
{
    if (check && !is_readable((const void *)address))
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
    const struct module *module = module_at(cursor->pc);
    if (!module)
        return false;
    if (returns_from_signal(cursor->pc, check)) {
        *cursor = frame_under_signal(cursor);
        return true;
    }
    const uintptr_t pc = cursor->pc - !cursor->exact;
    const size_t slot = (pc ^ pc >> 7) % CACHED_RULES;
    if (cache[slot].pc != pc) {
        cache[slot].rule = frame_rule_find(module->unwind_index, pc);
        cache[slot].pc = pc;
    }
    const struct frame_rule *rule = &cache[slot].rule;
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
