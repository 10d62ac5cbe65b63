#include "call_stack.h"

#include "../backtrace.h"
#include "lasting.h"

enum { BUCKETS = 1 << 13 };

const struct call_stack *call_stack_push(const struct call_stack *caller, const char *path,
                                         int line, const char *function)
{
    static const struct call_stack **table;
    if (!table)
        table = lasting_zeros(BUCKETS * sizeof(void *));
    const uint64_t hash =
        hash_text(hash_text((caller ? caller->hash : 0) + (uint64_t)line, path), function);
    const struct call_stack **bucket = &table[(hash >> 32) % BUCKETS];
    for (const struct call_stack *known = *bucket; known; known = known->next_in_table)
        if (known->hash == hash && known->caller == caller && known->line == line)
            return known;
    const struct call_stack added = {caller, lasting_text(path), lasting_text(function), line, hash,
                                     *bucket};
    return *bucket = lasting_copy(&added, sizeof added);
}

uint32_t call_stack_frame(const struct call_stack *stack)
{
    return stack && jostle_script_wanted()
               ? jostle_script_frame(call_stack_frame(stack->caller), stack->path, stack->line,
                                     stack->function, stack->path[0] == '<')
               : 0;
}

/* Ending a JOSTLE_LINE makes no event, and no frame has this number. */
void call_stack_leave(void)
{
    if (jostle_script_wanted())
        jostle_acted(&(struct jostle_action){.frame = UINT32_MAX}, true);
}

const struct call_stack *call_stack_own(const struct call_stack *stack)
{
    while (stack && stack->path[0] == '<')
        stack = stack->caller;
    return stack;
}

void call_stack_note(const struct call_stack *stack, const char *title, enum jostle_note_kind kind)
{
    static struct backtrace backtrace;
    if (!jostle_traced())
        return;
    backtrace_start(&backtrace, title);
    for (; stack; stack = stack->caller)
        backtrace_add(&backtrace, stack->path, stack->line, stack->function);
    backtrace_note(&backtrace, kind);
}
