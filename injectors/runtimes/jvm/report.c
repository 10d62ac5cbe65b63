#include "report.h"

#include "countdowns.h"
#include "stacks.h"

static void after_point(struct java_env *env, struct java_thread *self, bool was_stopped)
{
    if (was_stopped)
        call_stack_note(self->stack, self->name, JOSTLE_INJECTION);
    countdowns_follow_switch(env, self);
}

static void begin(struct java_env *env, struct java_thread *self, struct jostle_action *action)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    if (action->kind == JOSTLE_WRITE)
        self->loop.site = NULL;
    else if (action->kind != JOSTLE_YIELD)
        self->loop.looks = (self->loop.looks + action->object) * golden + 1;
    action->frame = java_stack_take(env, self);
    after_point(env, self, jostle_act(action));
}

void java_report(struct java_env *env, struct java_thread *self, struct jostle_action action)
{
    begin(env, self, &action);
    if (action.kind != JOSTLE_LINE)
        call_stack_leave();
}

static unsigned find_held(const struct java_thread *self, uint64_t lock)
{
    unsigned index = 0;
    while (index < self->held_count && self->held[index].lock != lock)
        index++;
    return index;
}

bool java_holds(const struct java_thread *self, uint64_t lock)
{
    return find_held(self, lock) < self->held_count;
}

/* A lock past the most is reported as taken each time, and as given up each time. */
static void hold(struct java_thread *self, uint64_t lock)
{
    const unsigned index = find_held(self, lock);
    if (index < self->held_count)
        self->held[index].depth++;
    else if (index < MOST_HELD_LOCKS)
        self->held[self->held_count++] = (struct held_lock){lock, 1};
}

bool java_release(struct java_thread *self, uint64_t lock)
{
    const unsigned index = find_held(self, lock);
    if (index == self->held_count)
        return true;
    if (--self->held[index].depth > 0)
        return false;
    self->held[index] = self->held[--self->held_count];
    return true;
}

static bool takes_lock(const struct jostle_action *action)
{
    return action->kind == JOSTLE_LOCK || action->kind == JOSTLE_READ_LOCK;
}

void java_report_call(struct java_env *env, struct java_thread *self, const struct java_site *site,
                      struct jostle_action action)
{
    const bool enters_again = takes_lock(&action) && java_holds(self, action.object);
    if (!enters_again)
        begin(env, self, &action);
    self->call.site = site;
    self->call.action = action;
    self->call.is_reported = action.kind >= JOSTLE_LOCK && !enters_again;
}

void java_report_wait(struct java_env *env, struct java_thread *self, const struct java_site *site)
{
    java_end_start_up();
    if (self->call.site && self->call.is_reported)
        return;
    struct jostle_action wait = {.kind = JOSTLE_OTHER_WAIT, .place = site->place};
    if (self->call.site) {
        wait = self->call.action;
        wait.kind = JOSTLE_OTHER_WAIT;
    }
    wait.is_passing = true;
    java_report_call(env, self, self->call.site ? self->call.site : site, wait);
}

void java_report_done(struct java_env *env, struct java_thread *self, const struct java_site *site,
                      bool succeeded)
{
    if (self->call.site != site)
        return;
    self->call.site = NULL;
    if (succeeded && takes_lock(&self->call.action))
        hold(self, self->call.action.object);
    if (self->call.is_reported || self->call.action.kind == JOSTLE_ATOMIC)
        after_point(env, self, jostle_acted(&self->call.action, succeeded));
    call_stack_leave();
}

/* A wait on a condition has its lock back even if it throws. */
void java_report_left(struct java_env *env, struct java_thread *self)
{
    const enum jostle_action_kind kind = self->call.action.kind;
    if (self->call.site)
        java_report_done(env, self, self->call.site, kind == JOSTLE_AWAIT || kind == JOSTLE_ATOMIC);
}
