/* Connects the lower parts of the runtime to the higher ones. */
#include "runtime/base/upcalls.h"

#include "clone.h"
#include "runtime/calls/futex/futex.h"
#include "runtime/calls/futex/owners.h"
#include "runtime/calls/io/backlog.h"
#include "runtime/calls/io/timer_descriptors.h"
#include "runtime/calls/stand_in.h"
#include "runtime/calls/table.h"
#include "runtime/core/access.h"
#include "runtime/core/injection.h"
#include "runtime/core/modes/deadlines.h"
#include "runtime/core/modes/idle.h"
#include "runtime/go/endings.h"
#include "runtime/libc/criterion.h"
#include "runtime/libc/injector_api.h"
#include "runtime/libc/sync.h"
#include "runtime/modules/modules.h"
#include "runtime/probes/cycle.h"
#include "runtime/reuse/reuse.h"
#include "runtime/reuse/warm.h"
#include "runtime/snapshot/snapshot.h"

static void begin_run(struct thread *self)
{
    clone_prepare();
    snapshot_at_beginning(self);
    warm_beginning(self);
    criterion_run_begins();
}

static void loaded(struct thread *self)
{
    syscalls_note_libc();
    injector_api_check_symbols();
    injection_loaded(self);
}

static void becoming_concurrent(const struct thread *self)
{
    warm_note_concurrency(self);
    modules_arm_memory();
    access_resume();
}

const struct upcalls upcalls = {
    .patching = reuse_spoil,
    .loaded = loaded,
    .unloading = access_forget,
    .beginning = begin_run,
    .becoming_concurrent = becoming_concurrent,
    .offer_snapshot = snapshot_at_choice,
    .freeze_thread = snapshot_freeze_thread,
    .deadline_reached = deadlines_expire,
    .all_waiting = idle_until_runnable,
    .look_for_cycle = cycle_look,
    .all_spinning = idle_look_around,
    .let_data_settle = backlog_settle,
    .settle_stand_ins = stand_ins_settle,
    .spoil_reuse = reuse_spoil,
    .count_unsettled_data = backlog_look,
    .pay_timer_descriptors = timer_descriptors_pay,
    .drop_timer_descriptors = timer_descriptors_discard,
    .wake_futex = futex_wake_all,
    .thread_ending = futex_thread_ending,
    .task_died = futex_task_died,
    .exit_thread = rewind_exit_thread,
    .capture_guests = endings_capture,
    .lock_holder = sync_holder,
};
