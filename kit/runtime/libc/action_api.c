/* The functions of jostle.h with which an adapter reports its language's own actions. Each becomes
 * the event that the same operation has in C, at a site in no module. */
#include "injector_api.h"
#include "protocol/thinning.h"
#include "runtime/base/text.h"
#include "runtime/core/details.h"
#include "runtime/core/injection.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"
#include "runtime/modules/modules.h"

/* What a turn of a loop that yields takes, at the least. */
enum { YIELD_NANOSECONDS = 200, VARIABLE_BYTES = 8 };

static const uint8_t operations[] = {
    [JOSTLE_LINE] = OP_LINE,           [JOSTLE_READ] = OP_LOAD,
    [JOSTLE_WRITE] = OP_STORE,         [JOSTLE_MAY_READ] = OP_MAY_READ,
    [JOSTLE_MAY_WRITE] = OP_MAY_WRITE, [JOSTLE_ATOMIC] = OP_ATOMIC,
    [JOSTLE_YIELD] = OP_YIELD,         [JOSTLE_UNLOCK] = OP_MUTEX_UNLOCK,
    [JOSTLE_NOTIFY] = OP_COND_SIGNAL,  [JOSTLE_RELEASE] = OP_SEM_POST,
    [JOSTLE_START] = OP_THREAD_CREATE, [JOSTLE_LOCK] = OP_MUTEX_LOCK,
    [JOSTLE_READ_LOCK] = OP_READ_LOCK, [JOSTLE_AWAIT] = OP_COND_WAIT,
    [JOSTLE_ACQUIRE] = OP_SEM_WAIT,    [JOSTLE_PUT] = OP_QUEUE_PUT,
    [JOSTLE_TAKE] = OP_QUEUE_TAKE,     [JOSTLE_JOIN] = OP_JOIN,
    [JOSTLE_SLEEP] = OP_SLEEP,         [JOSTLE_OTHER_WAIT] = OP_OTHER_WAIT};

bool jostle_actions_wanted(void)
{
    return shared && edition_has(SINCE_ACTIONS) && mode.schedules;
}

bool jostle_less_tracing_wanted(void)
{
    return jostle_actions_wanted() && edition_has(SINCE_LESS_TRACING);
}

bool jostle_more_actions_wanted(void)
{
    return jostle_actions_wanted() && edition_has(SINCE_MORE_ACTIONS);
}

static struct step step_of(const struct jostle_action *action)
{
    const uint32_t operation = operations[action->kind];
    const bool is_access = operation_effects(operation) & EFFECT_INSTRUCTION;
    return (struct step){
        site_of_action(hash_mix(hash_mix(operation, action->place), 0), action->is_passing),
        operation, operation == OP_JOIN ? action->object : script_object(action->object),
        is_access ? VARIABLE_BYTES : script_object(action->lock)};
}

/* NULL if nobody listens. */
static struct thread *enter(const struct jostle_action *action)
{
    if (!jostle_actions_wanted() || action->kind >= COUNT_OF(operations) || !run_has_begun())
        return NULL;
    struct thread *self = runtime_enter();
    if (!self)
        return NULL;
    self->action = (struct reported_action){.step_aside = action->step_aside};
    self->call_in_libc = false;
    if (details_wanted())
        details_of_action(action->frame, action->name);
    return self;
}

/* Returns whether an intervention fired. */
static bool report(struct thread *self, const struct step *step, enum aspect aspect)
{
    uint32_t fired = INDEX_NONE;
    schedule_action(self, step, aspect, &fired);
    if (fired != INDEX_NONE)
        injector_api_note_choice(fired);
    return fired != INDEX_NONE;
}

bool jostle_act(const struct jostle_action *action)
{
    struct thread *self = enter(action);
    if (!self)
        return false;
    const struct step step = step_of(action);
    if (action->unreported)
        schedule_charge(self, action->unreported / HITS_PER_STEP);
    const bool stopped = report(self, &step, ASPECT_BEFORE);
    if (action->kind == JOSTLE_YIELD && !action->is_passing)
        schedule_yield_aside(self, YIELD_NANOSECONDS);
    else if (operation_effects(step.operation) & EFFECT_WRITE)
        schedule_note_write();
    self->action =
        action->kind >= JOSTLE_LOCK
            ? (struct reported_action){.waits_in = step, .may_be_spurious = action->may_be_spurious}
            : (struct reported_action){0};
    runtime_leave(self);
    return stopped;
}

bool jostle_acted(const struct jostle_action *action, bool succeeded)
{
    struct thread *self = enter(action);
    if (!self)
        return false;
    struct step step = step_of(action);
    step.object = succeeded ? step.object : 0;
    /* After a store, the point would mean one between its read and its write. */
    const bool stopped = action->kind >= JOSTLE_ATOMIC && report(self, &step, ASPECT_AFTER);
    self->action.step_aside = NULL;
    runtime_leave(self);
    return stopped;
}

uint32_t jostle_thread(void)
{
    return this_thread ? record_of(this_thread)->id : THREAD_ANY;
}

void jostle_hide_module(const void *address)
{
    const struct module *module = jostle_actions_wanted() ? module_at((uintptr_t)address) : NULL;
    if (module)
        schedule_hide_module(module->id);
}

void jostle_show_module(const void *address)
{
    const struct module *module = module_at((uintptr_t)address);
    if (module)
        schedule_show_module(module->id);
}
