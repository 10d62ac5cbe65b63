/* What the helpers for tests in jostle.h call. */
#include "runtime/arch/residue.h"
#include "runtime/base/text.h"
#include "runtime/core/choice.h"
#include "runtime/core/ending.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"
#include "runtime/modules/unwind.h"

#include <jostle.h>

void jostle_hook_point(const char *name)
{
    RESIDUE_NOTE_FRAME();
    struct thread *self = runtime_enter();
    if (!self)
        return;
    self->call_in_libc = false;
    const struct step step = {unwind_site(&CALLER()), OP_MARK, text_hash(0, name), 0};
    schedule_call_point(self, &step, ASPECT_BEFORE);
    runtime_leave(self);
}

uint32_t jostle_hook_choice(uint32_t alternatives)
{
    RESIDUE_NOTE_FRAME();
    struct thread *self = runtime_enter();
    if (!self)
        return 0;
    if (shared->plan.screening)
        run_finish(ENDING_REORDERABLE);
    const site_key site = site_with_aspect(unwind_site(&CALLER()), ASPECT_TARGET);
    const uint32_t value = choose_value(self, site, OP_MARK, alternatives);
    runtime_leave(self);
    return value;
}

void jostle_hook_goal(const char *name, bool reached)
{
    RESIDUE_NOTE_FRAME();
    struct thread *self = runtime_enter();
    if (!self)
        return;
    note_once(NOTE_GOAL, reached, name);
    runtime_leave(self);
}

void jostle_hook_start(void)
{
    RESIDUE_NOTE_FRAME();
    struct thread *self = runtime_enter();
    if (!self)
        return;
    choice_set_searching(true);
    run_begin(self);
    runtime_leave(self);
}
