/* Kernel threads that are kept from run to run. Each sleeps, with no stack, on the gate of the
 * thread record whose index it last had, so the hand-over that first gives that thread the turn is
 * also what starts it. */
#include "reuse.h"
#include "runtime/arch/thread_end.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/turn.h"
#include "runtime/modules/modules.h"
#include "store.h"

#include <linux/futex.h>

static void take_first_turn(void)
{
    struct thread *self = this_thread;
    lifetime_first_turn(self);
    runtime_leave(self);
}

void pool_dismiss(void)
{
    for (size_t i = 0; i < store->thread_count; i++) {
        struct kept_thread *kept = &store->threads[i];
        if (kept->tid && !kept->stack) {
            __atomic_store_n(&kept->stack, KEPT_THREAD_DISMISSED, __ATOMIC_SEQ_CST);
            KERNEL(SYS_futex, &shared->threads[i].gate, FUTEX_WAKE, INT_MAX);
        }
    }
}

long reuse_adopt(const struct call *call, const struct thread *child)
{
    if (!store_is_live() || (store->is_copy && child->process == 0 && !child->shares_storage))
        return 0;
    const bool is_libcs = child->process == 0 && !child->shares_storage && !call_is_raw(call);
    const struct thread_start start =
        is_libcs ? read_thread_start(call->number, call->args) : (struct thread_start){0};
    /* pthread_create passes its start function the thread's descriptor, which is also the thread
     * pointer. */
    const struct module *module = module_at((uintptr_t)start.function);
    if (!is_libcs || !module_is_library(module, (uintptr_t)start.function) ||
        (uintptr_t)start.argument != start.storage || child->index >= MAX_KEPT_THREADS) {
        reuse_spoil();
        return 0;
    }
    const struct range stack = {prelude.last_stack, (start.storage | (PAGE_BYTES - 1)) + 1};
    if (child->index == 1 && store->stacks_used == 0 && !store->first_stack.end &&
        stack.end - stack.start == prelude.last_stack_size)
        store->first_stack = stack;
    struct kept_thread *kept = &store->threads[child->index];
    if (!kept->tid)
        return 0;
    kept->storage = start.storage;
    kept->prepare = take_first_turn;
    kept->function = start.function;
    kept->argument = start.argument;
    float_control_save(&kept->float_control);
    *start.parent_tid = kept->tid;
    __atomic_store_n(&kept->stack, start.stack & ~(uintptr_t)15, __ATOMIC_RELEASE);
    return kept->tid;
}

void reuse_exit_thread(const struct thread *self, uint32_t *gate, long status)
{
    if (store_is_live() && gate && !world->any_robust) {
        struct kept_thread *kept = &store->threads[self->index];
        const bool is_new = !kept->tid;
        kept->stack = 0;
        kept->tid = record_of(self)->tid;
        store->thread_count =
            self->index < store->thread_count ? store->thread_count : self->index + 1;
        if (is_new) /* its descriptor will be another thread's when it ends */
            KERNEL(SYS_set_tid_address, NULL);
        record_of(self)->gate = 1;
        kept_thread_sleep(kept, &record_of(self)->gate, gate);
    }
    reuse_spoil();
    reuse_end_thread(gate, status);
}

void reuse_end_thread(uint32_t *gate, long status)
{
    /* The kernel clears and wakes this word when it is done with the thread: so the turn passes
     * only when the thread's stack is free and its robust mutexes are marked. */
    KERNEL(SYS_set_tid_address, gate);
    thread_end(status);
}
