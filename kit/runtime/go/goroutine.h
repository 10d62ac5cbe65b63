/* A goroutine as a guest of the scheduler (core/guests.h), and the fields of Go's own
 * structs. For the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_GOROUTINE_H
#define JOSTLE_GOROUTINE_H

#include "runtime/arch/go_frames.h"
#include "runtime/core/guests.h"
#include "runtime/modules/go_code.h"

#pragma GCC visibility push(hidden)

/* GO_FIELD(uint32_t, g, g_status) is that field of the struct at address `g`. */
#define GO_FIELD(type, address, name) (*(const type *)((address) + go_program->name))

#define FOR_EACH_GOROUTINE(thread)                    \
    LIST_FOR_EACH (thread, &world->guests, LINK_LIVE) \
        if (thread->process == this_process)

struct goroutine {
    struct thread *thread;
    uintptr_t g; /* Go's struct. An iterator's coroutine counts as the goroutine that it serves */
    struct goroutine *next;

    struct step call;      /* its latest that may block, or one with OP_NONE */
    bool is_in_call;       /* which has yet to be logged as done */
    bool is_parked;        /* it waits in that call, or has yet to start */
    bool may_be_late;      /* it has just been woken, so injectors get a say */
    bool is_exiting;       /* it has passed the point before the process's exit */
    bool has_exited;       /* and now waits for ever, so that the others can settle */
    uint32_t select_sends; /* in a select that has yet to choose: how many cases send, plus 1 */

    /* From its leaving its carrier at a point until it runs again: */
    struct work *work;    /* the rest of that point, if any */
    uintptr_t resume;     /* where in the patch it goes on, or 0 */
    uintptr_t slot_depth; /* how far below its stack's top Go has the address to go on at */
};

/* NULL unless the thread is a guest, or carries one. */
struct goroutine *goroutine_of(struct thread *thread);

struct goroutine *goroutine_new(struct thread *parent, uintptr_t g);
void goroutine_end(struct goroutine *goroutine);

/* Those that are not running are found by their `g`. */
void goroutine_put_down(struct goroutine *goroutine);
void goroutine_pick_up(const struct goroutine *goroutine);
struct goroutine *goroutine_find(uintptr_t g);

/* Where the goroutine was when it last left its own stack. */
static inline struct cursor goroutine_cursor(uintptr_t g)
{
    return (struct cursor){.pc = GO_FIELD(uintptr_t, g, g_pc), .sp = GO_FIELD(uintptr_t, g, g_sp)};
}

/* Calls `function` with a copy of `argument`, on a stack of its own, from which the goroutine can
 * leave its carrier if `may_leave`. False if it has: goroutine_go_on then does the rest, on
 * whichever carrier it has by then, and is false if it has left again. */
bool goroutine_work(struct goroutine *goroutine, const struct cursor *origin, bool may_leave,
                    void (*function)(void *), const void *argument, size_t size);
bool goroutine_go_on(struct goroutine *goroutine);

/* Calls `function` so that unwinding leads into the stack of a goroutine that has no carrier. */
void goroutine_visit(const struct goroutine *goroutine, void (*function)(void *), void *argument);

/* One that has no code of the program's on its stack is the standard library's own. */
bool goroutine_runs_own_code(const struct goroutine *goroutine);

#pragma GCC visibility pop

#endif
