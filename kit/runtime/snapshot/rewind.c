/* Runs a copy again in place, which saves the fork, its page faults, and starting and ending its
 * threads.
 *
 * reuse/reuse.h watches the run's calls and puts its memory back. The snapshot's threads sleep on
 * their gates with no stack, any that the run has started end, and any that it has ended start
 * anew. The copy then closes its descriptors and connects to the keeper, which treats it for the
 * next run as it would the template: so descriptors, files and the shared memory come back as they
 * always do. */
#include "snapshot.h"
#include "template.h"

#include "protocol/batch.h"
#include "runtime/base/real_futex.h"
#include "runtime/core/turn.h"
#include "runtime/reuse/reuse.h"

/* The store's kept threads are the template's, in the same order. */
static struct kept_thread *kept_at(const struct frozen_thread *frozen)
{
    return &store->threads[frozen - TEMPLATE->threads];
}

/* NULL for a thread that the run has started, which may have the record of one that has ended. */
static struct kept_thread *kept_for(const struct thread *thread)
{
    for (size_t i = 0; i < TEMPLATE->thread_count; i++)
        if (TEMPLATE->threads[i].thread == thread &&
            renewed_id_of(thread)->now == record_of(thread)->tid)
            return &store->threads[i];
    return NULL;
}

static uint32_t *gate_of(const struct thread *thread)
{
    return &shared->threads[thread - all_threads].gate;
}

static void save_settings(void)
{
    TEMPLATE->umask = KERNEL(SYS_umask, 0);
    KERNEL(SYS_umask, TEMPLATE->umask);
    for (int i = 0; i < LAST_SIGNAL; i++)
        KERNEL(SYS_rt_sigaction, i + 1, NULL, &TEMPLATE->handlers[i], sizeof(uint64_t));
}

static void put_back_settings(void)
{
    store->has_new_settings = false;
    KERNEL(SYS_umask, TEMPLATE->umask);
    for (int i = 0; i < LAST_SIGNAL; i++)
        KERNEL(SYS_rt_sigaction, i + 1, &TEMPLATE->handlers[i], NULL, sizeof(uint64_t));
}

void rewind_start(void)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    if (!shared->control.reuse || snapshot->process_count != 1 || TEMPLATE->saved_end ||
        this_process != 0)
        return;
    save_settings();
    reuse_start_copy(snapshot->could_rewind);
    snapshot->could_rewind = false;
}

/* Called with all signals blocked. */
static void check_for_signals(void)
{
    uint64_t pending = 0;
    KERNEL(SYS_rt_sigpending, &pending, sizeof pending);
    if (pending)
        reuse_spoil();
}

static __attribute__((noreturn)) void rest(const struct thread *self, struct kept_thread *kept,
                                           uint32_t *next_gate)
{
    if (!kept)
        reuse_end_thread(next_gate, 0);
    kept_thread_sleep(kept, gate_of(self), next_gate);
}

void rewind_exit_thread(const struct thread *self, uint32_t *gate, long status)
{
    if (!store || !store->is_copy)
        reuse_exit_thread(self, gate, status);
    if (store->is_resting) {
        check_for_signals();
        *gate_of(self) = 1;
        rest(self, kept_for(self), gate);
    }
    if (!gate)
        reuse_spoil();
    reuse_end_thread(gate, status);
}

/* For a new thread, in the place of one of the snapshot's that has ended. */
static void start_at_rest(void *data)
{
    static uint32_t no_gate;
    const struct frozen_thread *frozen = data;
    rest(frozen->thread, kept_at(frozen), &no_gate);
}

static void do_nothing(void)
{
}

static void begin_again(void *data)
{
    struct frozen_thread *frozen = data;
    kept_at(frozen)->stack = 0;
    template_go_on(frozen);
}

/* It starts when its gate is next opened. */
static void make_ready(struct frozen_thread *frozen)
{
    struct kept_thread *kept = kept_at(frozen);
    kept->storage = frozen->registers.storage;
    kept->float_control = store->float_control;
    kept->prepare = do_nothing;
    kept->function = begin_again;
    kept->argument = frozen;
    __atomic_store_n(&kept->stack, (uintptr_t)(frozen->stack + sizeof frozen->stack),
                     __ATOMIC_RELEASE);
}

static bool await_keeper(void)
{
    if (KERNEL(SYS_close_range, 0, UINT32_MAX, 0) != 0 || !descriptors_open_channel())
        return false;
    TEMPLATE->descriptor_count = 0;
    reuse_tell_runner();
    struct frozen_batch batch = {.order = ORDER_TAKE};
    int files[BATCH_DESCRIPTORS];
    while (batch.order == ORDER_TAKE && batch_receive(TEMPLATE->channel, &batch, files))
        descriptors_receive(&batch, files);
    return batch.order == ORDER_RUN;
}

/* On the store's stack. Once the memory is back, the thread's own variables mean nothing. */
static bool rewind_process(void)
{
    const struct thread *self = this_thread;
    struct kept_thread *own = kept_for(self);
    if (!reuse_put_back() || !await_keeper())
        KERNEL(SYS_exit_group, 0);
    descriptors_place();
    template_renew_files(store->has_new_settings);
    if (store->has_new_settings)
        put_back_settings();
    TEMPLATE->process->copy = (int32_t)KERNEL(SYS_getpid);
    template_check(memory_renew());
    template_check(descriptors_renew());
    store->is_resting = false;
    for (size_t i = 0; i < TEMPLATE->thread_count; i++) {
        struct frozen_thread *frozen = &TEMPLATE->threads[i];
        struct kept_thread *kept = kept_at(frozen);
        *gate_of(frozen->thread) = 1; /* that of the turn's holder opens last of all */
        const int32_t tid = kept->tid ? kept->tid : template_start_thread(frozen, start_at_rest);
        *renewed_id_of(frozen->thread) = (struct renewed_id){frozen->tid, tid};
        kept->tid = 0;
    }
    template_answer(); /* for the template too */
    template_answer();
    for (size_t i = 0; i < TEMPLATE->thread_count; i++)
        make_ready(&TEMPLATE->threads[i]);
    rest(self, own, &shared->threads[TEMPLATE->holder].gate);
}

void rewind_finish(struct thread *self)
{
    if (!store_is_live() || world->any_robust || shared->totals.unscheduled)
        return;
    runtime_mask(self);
    check_for_signals();
    shared->snapshot.could_rewind = store_is_live();
    if (!store->saved_count)
        return;
    store->is_resting = true;
    const uint64_t effort = shared->totals.effort;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE) {
        struct kept_thread *kept = kept_for(thread);
        if (kept)
            kept->tid = record_of(thread)->tid;
        if (kept && kept->stack) /* it has slept through this run */
            kept->stack = 0;
        else if (thread != self && !turn_lend(self, thread, TURN_TO_REST))
            reuse_spoil();
    }
    shared->totals.effort = effort;
    uintptr_t unused = 0;
    if (store_is_live())
        on_other_stack(rewind_process, store_stack_top(), &unused, &unused);
}
