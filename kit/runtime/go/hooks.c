/* Where Go's code enters the runtime: at its system calls, and at the hooks of protocol/go.h. */
#include "endings.h"
#include "points.h"
#include "protocol/arch/kernel.h"
#include "runtime/calls/time.h"
#include "runtime/core/clock.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"
#include "runtime/libc/sanitizer.h"
#include "runtime/modules/unwind.h"
#include "scheduling.h"
#include "settling.h"

#include <errno.h>

enum {
    /* The stacks that are left for the way out when there are too many threads. */
    SPARE_STACKS = 16,
    MOST_LAST_CALLS = 256,
    SPIN_NANOSECONDS = 1000,
    /* A thread that reads the clock this often with no rest may be polling it: a goroutine, or the
     * runtime with a timer that is always due. */
    READS_FOR_A_TURN = 128,
    /* The sweeper goes round this often without a rest only when it has nothing to do. */
    SWEEPS_FOR_A_TURN = 256,
    /* Of Go's wrappers around a system call. */
    MOST_WRAPPERS = 6
};

/* Tasks that are in a call from which they may not come back to free their hook's stack. */
static struct last_call {
    volatile uint8_t *is_busy; /* or NULL */
    long tid;
} last_calls[MOST_LAST_CALLS];

static struct last_call *note_last_call(const struct go_frame *frame)
{
    for (size_t i = 0; i < MOST_LAST_CALLS; i++) {
        volatile uint8_t *none = NULL;
        if (__atomic_compare_exchange_n(&last_calls[i].is_busy, &none, frame->is_busy, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            last_calls[i].tid = KERNEL(SYS_gettid);
            return &last_calls[i];
        }
    }
    return NULL;
}

/* `child` has just been started, and no longer shares this memory if it is a process. */
static void free_stacks_of_the_gone(long child)
{
    for (size_t i = 0; i < MOST_LAST_CALLS; i++) {
        struct last_call *call = &last_calls[i];
        long tid = call->tid;
        if (!tid || (tid != child && KERNEL(SYS_tkill, tid, 0) != -ESRCH) ||
            !__atomic_compare_exchange_n(&call->tid, &tid, 0, false, __ATOMIC_SEQ_CST,
                                         __ATOMIC_SEQ_CST))
            continue;
        *call->is_busy = false;
        call->is_busy = NULL;
    }
}

static bool is_for_runtime(const struct caller *caller)
{
    struct cursor cursor = {caller->pc, caller->sp, caller->bp, false};
    for (int depth = 0; depth < MOST_WRAPPERS && go_code_at(cursor.pc) == GO_SYSTEM_CALL; depth++)
        if (!unwind_step_safely(&cursor))
            break;
    return go_code_at(cursor.pc) == GO_RUNTIME;
}

/* Up to 1.20, Go then saves the start of systemstack_switch, a lone return that no call precedes.
 */
static struct cursor where_it_switched(uintptr_t g)
{
    enum { FUNCTION_ALIGNMENT = 16, RETURN_OPCODE = 0xc3 };
    struct cursor cursor = goroutine_cursor(g);
    cursor.exact = cursor.pc % FUNCTION_ALIGNMENT == 0 && go_code_at(cursor.pc) == GO_RUNTIME &&
                   *(const uint8_t *)cursor.pc == RETURN_OPCODE;
    return cursor;
}

/* A goroutine that has gone over to its thread's own stack is still where it left its own. */
static struct cursor origin_of(const struct caller *caller, bool is_exact)
{
    const struct goroutine *goroutine = this_thread && shared ? goroutine_of(this_thread) : NULL;
    if (goroutine &&
        caller->sp - GO_FIELD(uintptr_t, goroutine->g, g_stack_low) >
            GO_FIELD(uintptr_t, goroutine->g, g_stack_high) -
                GO_FIELD(uintptr_t, goroutine->g, g_stack_low) &&
        GO_FIELD(uintptr_t, goroutine->g, g_sp))
        return where_it_switched(goroutine->g);
    return (struct cursor){caller->pc, caller->sp, caller->bp, is_exact};
}

struct go_syscall {
    struct syscall_frame frame;
    bool is_made;
};

static void make_call(void *argument)
{
    struct go_syscall *call = argument;
    call->is_made = settling_takes_call(&call->frame) || on_syscall(&call->frame);
}

void on_go_syscall(struct go_frame *frame)
{
    if (frame->is_busy - go_hook_stack_is_busy >= GO_HOOK_STACKS - SPARE_STACKS)
        run_abandon("the Go program has more than about %d threads; give it less work",
                    GO_HOOK_STACKS / 2);
    struct go_syscall call = {.frame = go_frame_syscall(frame)};
    const long number = call.frame.rax;
    struct last_call *last = number == SYS_exit || number == SYS_exit_group ||
                                     number == SYS_execve || number == SYS_execveat
                                 ? note_last_call(frame)
                                 : NULL;
    struct thread *self = this_thread;
    const bool hides = self && !self->inside && mode.schedules && go_program->is_understood &&
                       is_for_runtime(&call.frame.caller);
    const bool was_quiet = hides && carrier_set_quiet(self, true);
    const struct cursor origin = origin_of(&call.frame.caller, false);
    call_from(&origin, make_call, &call);
    if (hides)
        carrier_set_quiet(self, was_quiet);
    if (last)
        *last = (struct last_call){0};
    go_frame_finish_syscall(frame, &call.frame, call.is_made);
}

static void return_natively(void *frame)
{
    on_native_return(frame);
}

void on_go_native_return(struct go_frame *frame)
{
    struct syscall_frame call = go_frame_syscall(frame);
    const struct cursor origin = {call.caller.pc, call.caller.sp, call.caller.bp, false};
    if (call.rax > 0)
        free_stacks_of_the_gone(call.rax);
    call_from(&origin, return_natively, &call);
    frame->rax = (uint64_t)call.rax;
}

/* Since any thread last looked for a goroutine to run. */
static uint32_t sweeps;

/* While another thread counts as sweeping, as one does that ends a collection, Go's sweeper waits
 * for it in a loop that has no pause, system call or look at the clock. */
static void note_sweep(struct thread *self)
{
    if (++sweeps >= SWEEPS_FOR_A_TURN)
        schedule_give_way(self, SPIN_NANOSECONDS);
}

static void serve_scheduler(struct thread *self, struct go_frame *frame, enum go_hook hook)
{
    const uint64_t first = *go_frame_value(frame, 0);
    if (self->role != ROLE_CARRIER && (hook == GO_HOOK_FIND || hook == GO_HOOK_EXECUTE))
        carrier_start(self);
    switch (hook) {
    case GO_HOOK_ENQUEUE:
        scheduling_enqueue(self, frame);
        break;
    case GO_HOOK_FIND:
        sweeps = 0;
        scheduling_find(self, frame);
        break;
    case GO_HOOK_EXECUTE:
        scheduling_execute(self, first);
        break;
    case GO_HOOK_PARK:
        scheduling_park(self, first);
        break;
    case GO_HOOK_YIELD:
        scheduling_yield(self);
        break;
    case GO_HOOK_REQUEUE:
        scheduling_requeue(self, frame);
        break;
    case GO_HOOK_END:
        scheduling_end(self);
        break;
    case GO_HOOK_MONITOR:
        settling_note_monitor(self);
        break;
    case GO_HOOK_SWEPT:
        note_sweep(self);
        break;
    default:
        scheduling_left(self, hook == GO_HOOK_LEAVING ? first : 0);
    }
}

static uint64_t read_clock(struct thread *self)
{
    if ((self->clock_reads + 1) % READS_FOR_A_TURN == 0 && run_has_begun()) {
        world->awaits_carrier |= self->partner != 0;
        schedule_charge(self, READS_FOR_A_TURN);
        if (self->partner)
            schedule_go_last(self);
        else
            schedule_give_way(self, SPIN_NANOSECONDS);
    }
    return time_read(self, CLOCK_MONOTONIC) + settling_lead();
}

/* These work in any release. All but time.now have their result on the stack. */
static void serve_machine(struct thread *self, struct go_frame *frame, enum go_hook hook)
{
    if (hook == GO_HOOK_SPIN) {
        schedule_give_way(self, SPIN_NANOSECONDS);
    } else if (hook == GO_HOOK_NOW) {
        *go_frame_value(frame, 2) = read_clock(self);
        const uint64_t date = clock_read(CLOCK_REALTIME) + settling_lead();
        *go_frame_value(frame, 0) = date / SECOND;
        *go_frame_value(frame, 1) = date % SECOND;
    } else {
        go_frame_stack(frame)[1] =
            hook == GO_HOOK_CLOCK ? read_clock(self) : clock_read(CLOCK_MONOTONIC);
    }
    go_frame_return(frame);
}

static void serve(void *argument)
{
    struct go_frame *frame = argument;
    struct thread *self = this_thread;
    const enum go_hook hook = go_frame_note(frame)->hook;
    if (hook >= GO_HOOK_SPIN)
        serve_machine(self, frame, hook);
    else if (!go_program->is_understood)
        return;
    else if (hook == GO_HOOK_NONE)
        points_access(self, frame);
    else if (hook < GO_HOOK_MAIN_STARTS)
        points_call(self, frame);
    else if (hook == GO_HOOK_PARALLEL)
        scheduling_become_concurrent();
    else if (hook == GO_HOOK_FINALIZER)
        points_set_finalizer(frame);
    else if (hook == GO_HOOK_SELECT_LOCKS)
        points_choose_case(self, frame);
    else if (hook == GO_HOOK_POLL)
        points_poll(self, frame);
    else if (hook == GO_HOOK_THREAD_STARTS || hook == GO_HOOK_THREAD_STARTED)
        carrier_set_quiet(self, hook == GO_HOOK_THREAD_STARTS);
    else if (hook == GO_HOOK_PANIC)
        points_panic(self, frame);
    else if (hook == GO_HOOK_FATAL)
        endings_fatal(self, (const char *)*go_frame_value(frame, 0), *go_frame_value(frame, 1));
    else if (hook != GO_HOOK_MAIN_STARTS)
        serve_scheduler(self, frame, hook);
}

void on_go_hook(struct go_frame *frame)
{
    const struct go_note *note = go_frame_note(frame);
    if (note->hook == GO_HOOK_NONE) /* the trampoline may have counted past zero */
        go_note_countdown(note)->left = 0;
    if (note->hook == GO_HOOK_SKIP) {
        go_frame_return(frame);
        return;
    }
    if (note->hook == GO_HOOK_RACE) {
        sanitizer_expect_report(*(const uintptr_t *)*go_frame_value(frame, 0));
        return;
    }
    struct thread *self = mode.schedules ? runtime_enter() : NULL;
    if (!self)
        return;
    const struct cursor origin = {go_note_instruction(note), (uintptr_t)go_frame_stack(frame),
                                  frame->rbp, true};
    call_from(&origin, serve, frame);
    runtime_leave(self);
}
