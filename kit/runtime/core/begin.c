#include "begin.h"

#include "injection.h"
#include "mode.h"
#include "runtime/arch/residue.h"
#include "runtime/base/upcalls.h"
#include "runtime/pickers/picker.h"

RUN_STATE(bool, run_begun);
struct prelude prelude;

/* A forked run and a fresh one have done different things here; see modes/controlled.c. */
static void forget_how_it_started(void)
{
    if (shared->control.made_code)
        residue_clear_deep_stack();
}

void run_begin_now(struct thread *self)
{
    if (injection_shares(JOSTLE_ANY_CALL))
        return;
    upcalls.beginning(self);
    *run_begun = true;
    if (shared->plan.picker.kind != PICKER_NONE)
        picker_start(&shared->plan.picker);
    injection_begun(self);
    forget_how_it_started();
}

void run_become_concurrent(struct thread *self)
{
    if (!process_of(self)->concurrent && mode.schedules) {
        upcalls.becoming_concurrent(self);
        process_of(self)->concurrent = true;
        forget_how_it_started();
    }
    run_begin(self);
}
