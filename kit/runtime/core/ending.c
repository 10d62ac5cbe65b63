#include "ending.h"

#include "guests.h"
#include "injection.h"
#include "mode.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/hooks.h"
#include "runtime/base/upcalls.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "turn.h"

#include <signal.h>
#include <sys/prctl.h>

/* Enough to tell apart the callers of a shared die() or assertion handler. */
enum { CRASH_FRAMES = 3 };

/* A debugger stops here to show a failure that raises no signal. */
EXPORTED void jostle_run_failed(void);
__attribute__((noinline)) void jostle_run_failed(void)
{
    __asm__ volatile("");
}

void capture_thread(struct thread *self)
{
    struct thread_record *record = record_of(self);
    record->stack = stack_record(MAX_STACKS);
    if (!record->name[0]) /* see jostle_name_thread */
        KERNEL(SYS_prctl, PR_GET_NAME, record->name);
    /* A thread that an injector has stalled waits for nobody. */
    if (record->state == THREAD_BLOCKED && self->wait_mask != UINT64_MAX)
        record->holder = upcalls.lock_holder(record);
    if (self->role == ROLE_CARRIER)
        upcalls.capture_guests(self);
    injection_failed(self);
}

/* Every thread of this process, or of all. */
static void capture_threads(struct thread *self, bool everywhere)
{
    if (!shared->plan.traced)
        return;
    runtime_mask(self);
    capture_thread(self);
    mode.capture_others(self, everywhere);
}

void run_end(struct thread *self, enum ending ending)
{
    self = carrier_of(self);
    if (ending != ENDING_DEADLOCK && ending != ENDING_LEAK)
        shared->totals.culprit = guest_of(self)->index;
    shared->plan.effort_limit = UINT64_MAX;
    capture_threads(self, true);
    jostle_run_failed();
    run_finish(ending);
}

/* The innermost frames of the target's own: their digest, and in `first` the first of them. */
static uint32_t locate_crash(site_key *first)
{
    uint32_t digest = 0;
    *first = SITE_NONE;
    struct cursor cursor = unwind_here();
    for (unsigned depth = 0, found = 0;
         found < CRASH_FRAMES && depth < MAX_FRAMES && unwind_step_safely(&cursor); depth++) {
        const struct module *module = module_at(cursor.pc);
        if (module_is_plumbing(module, cursor.pc))
            continue;
        const site_key site = site_with_aspect(module_site(module, cursor.pc), cursor.exact);
        if (found++ == 0)
            *first = site;
        digest = (uint32_t)hash_mix(digest, site_address(site));
    }
    return digest;
}

void run_blame(struct thread *self)
{
    shared->totals.culprit = guest_of(self)->index;
    shared->totals.crash_digest = locate_crash(&shared->totals.crash_site);
}

void run_crashed(struct thread *self, int signal)
{
    if (shared->totals.ending == ENDING_TIMEOUT)
        run_end(self, ENDING_TIMEOUT);
    struct process_record *process = &shared->processes[self->process];
    process->fatal_signal = signal;
    process->fate =
        signal_is_crash(signal) && !process->told_to_crash ? PROCESS_CRASHED : PROCESS_KILLED;
    process->ending_thread = self->index;
    if (process->fate == PROCESS_CRASHED)
        process->crash_digest = locate_crash(&process->crash_site);
    /* A child that is told to stop has not crashed, and a parent that passes on its child's
     * death has not either. */
    const bool first = self->process == 0;
    if ((signal_is_crash(signal) || first) && shared->totals.crash_site == SITE_NONE)
        run_blame(self);
    if (signal_is_crash(signal) || first)
        capture_threads(self, first);
    if (shared->totals.culprit == guest_of(self)->index)
        jostle_run_failed();
}

void run_exiting(struct thread *self)
{
    const bool first = self->process == 0;
    if (first && shared->totals.culprit == INDEX_NONE)
        shared->totals.culprit = guest_of(self)->index;
    if (first && !shared->plan.traced) /* it is part of the failure's cause */
        record_of(self)->stack = stack_record(MAX_STACKS);
    if (first || shared->totals.stacks < STACKS_FOR_INTERVENTIONS)
        capture_threads(self, first);
    if (first)
        jostle_run_failed();
}
