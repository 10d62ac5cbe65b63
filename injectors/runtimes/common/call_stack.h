/* A stack of a language's own frames. Equal stacks are one object, which lasts as long as the
 * process, and NULL is the empty one. A path that starts with '<' is a library's. For the thread
 * that has the turn. */
#ifndef JOSTLE_CALL_STACK_H
#define JOSTLE_CALL_STACK_H

#include <jostle.h>

struct call_stack {
    const struct call_stack *caller;
    const char *path;
    const char *function;
    int line;
    uint64_t hash;
    const struct call_stack *next_in_table;
};

/* The texts are copied. */
const struct call_stack *call_stack_push(const struct call_stack *caller, const char *path,
                                         int line, const char *function);

/* Its jostle_script_frame, or 0 if that is not wanted. */
uint32_t call_stack_frame(const struct call_stack *stack);

/* The thread has left the line of its latest action, so what it does next is not put down to it. */
void call_stack_leave(void);

/* The innermost frame that is no library's, or NULL. */
const struct call_stack *call_stack_own(const struct call_stack *stack);

/* Does nothing unless the run is traced. */
void call_stack_note(const struct call_stack *stack, const char *title, enum jostle_note_kind kind);

#endif
