/* Controlled mode: what a parked thread does when it is given the turn. See mode.h. */
#include "runtime/arch/residue.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/base/upcalls.h"
#include "runtime/core/ending.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/mode.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

/* Takes over from a thread that could not choose who runs next. True if that is this thread. */
static bool take_over(struct thread *self, bool rescued)
{
    lifetime_settle(self, &all_threads[shared->control.vacated], rescued);
    /* A carrier that was parked while it offered to take a guest cannot take one from here. */
    const bool was_offering = self->is_offering;
    self->is_offering = false;
    struct thread *next = schedule_pick(self);
    self->is_offering = was_offering;
    if (next != self)
        turn_pass(self, next);
    return next == self;
}

static void await_turn(struct thread *self)
{
    for (;;) {
        const enum turn_purpose purpose = turn_park(self);
        switch (purpose) {
        case TURN_TO_RUN:
            return;
        case TURN_TO_LOOK:
            wait_look_here(self);
            turn_pass(self, turn_lender());
            break;
        case TURN_TO_CAPTURE:
            capture_thread(self);
            turn_pass(self, turn_lender());
            break;
        case TURN_TO_SEPARATE:
            thread_pointer_set_own(__builtin_thread_pointer());
            turn_pass(self, turn_lender());
            break;
        case TURN_TO_FREEZE:
            upcalls.freeze_thread(self);
            break;
        case TURN_TO_REST:
            upcalls.exit_thread(self, turn_address(turn_lender(), TURN_TO_RUN), 0);
        case TURN_TO_INHERIT:
        case TURN_TO_RESCUE:
            if (take_over(self, purpose == TURN_TO_RESCUE))
                return;
        }
    }
}

static void capture_others(struct thread *self, bool everywhere)
{
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (thread != self && record_of(thread)->gate && !process_of(thread)->stopped &&
            (everywhere || thread->process == self->process) &&
            !turn_lend(self, thread, TURN_TO_CAPTURE))
            return; /* it has died, and the list may have changed */
}

/* What a point leaves on the stack depends on whether a picker or a plan made its choice. The
 * runtimes that make code are those whose collectors scan stacks, and so would notice. */
static struct visit *point(struct thread *self, const struct step *step, enum aspect aspect)
{
    if (!shared->control.made_code)
        return schedule_controlled_point(self, step, aspect);
    struct visit *visit = schedule_controlled_point(self, step, aspect);
    residue_clear_stack();
    return visit;
}

const struct mode controlled_mode = {
    .schedules = true,
    .await_turn = await_turn,
    .rejoin = turn_ask_back,
    .unmasking = schedule_admit_taker,
    .leaving = turn_mark_outside,
    .bequeath = turn_find_heir,
    .point = point,
    .spin = schedule_controlled_spin,
    .block = wait_controlled_block,
    .capture_others = capture_others,
};
