/* The functions of jostle.h for a runtime that has threads of its own. */
#include "runtime/core/injection.h"
#include "runtime/core/modes/housekeeping.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"

#include <string.h>

void jostle_set_duty(enum jostle_duty duty)
{
    if (!jostle_actions_wanted() || !this_thread)
        return;
    struct thread *entered = runtime_enter();
    housekeeping_set_duty(this_thread, duty);
    if (entered)
        runtime_leave(entered);
}

void jostle_name_thread(const char *name)
{
    if (!this_thread)
        return;
    struct thread_record *record = record_of(this_thread);
    memset(record->name, 0, sizeof record->name);
    memcpy(record->name, name, least(strlen(name), sizeof record->name - 1));
}

bool jostle_event_is_hidden(void)
{
    return this_thread && schedule_hides(injection_current(this_thread)->site);
}

uint32_t jostle_last_started(void)
{
    return this_thread ? thread_child_id(record_of(this_thread)->id, this_thread->children)
                       : THREAD_ANY;
}

void jostle_give_up(const char *why)
{
    runtime_enter();
    run_abandon("%s", why);
}
