#include "stacks.h"

#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

uint32_t stack_record(uint32_t limit)
{
    if (shared->totals.stacks >= limit)
        return INDEX_NONE;
    struct stack *stack = &shared->stacks[shared->totals.stacks];
    stack->depth = 0;
    struct cursor cursor = unwind_here();
    do {
        const struct module *module = module_at(cursor.pc);
        if (!module || module->role != MODULE_RUNTIME)
            stack->frames[stack->depth++] =
                site_with_aspect(module_site(module, cursor.pc), cursor.exact);
    } while (stack->depth < MAX_FRAMES && unwind_step_safely(&cursor));
    return shared->totals.stacks++;
}
