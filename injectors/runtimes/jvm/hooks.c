#include "hooks.h"

#include "classes/junit.h"
#include "countdowns.h"
#include "loading.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Enough for a table to grow or a date to be formatted, and few enough to end soon after the
     * call has. */
    INNER_POINTS = 200,
    /* Turns of a loop that are followed in full: one partial, and two to compare. */
    LOOP_TRIALS = 3,
    /* A newer one takes the place of an older. */
    REFERENCED_OBJECTS = 256,
    LONGEST_COMPLAINT = 400
};

/* Added to an object's identity, for the things that it has besides its fields. */
enum { PART_MONITOR = 1, PART_WAIT_SET };

/* For what happens in the JDK's own code, where there is no hook. */
static const struct java_site monitor_in_jdk = {.place = 1}, thread_start = {.place = 2};

static bool fails_on_uncaught;
static char uncaught[LONGEST_COMPLAINT];

/* The identities of the objects at a SITE_REFERENCE, once there is any. */
static uint64_t *referenced;

struct hit {
    struct java_env *env;
    struct java_thread *self;
    const struct java_site *site;
    uint32_t number;
    jobject object;
    int index;
};

/* An action on the whole of an object that is not null. */
static struct jostle_action on_object(const struct hit *hit, enum jostle_action_kind kind)
{
    const char *class = java_class_of(hit->env, hit->object)->name;
    return (struct jostle_action){.kind = kind,
                                  .place = hit->site->place,
                                  .object = java_whole(hit->env, hit->object),
                                  .name = hit->site->name ? hit->site->name : class};
}

static struct jostle_action on_monitor(const struct hit *hit, enum jostle_action_kind kind,
                                       unsigned part)
{
    struct jostle_action action = on_object(hit, kind);
    action.object = java_identity(hit->object) + part;
    if (part == PART_WAIT_SET && jostle_script_wanted() &&
        java_class_of(hit->env, hit->object)->role != CLASS_CONDITION) {
        jostle_format(hit->self->made_name, sizeof hit->self->made_name, "%s's wait set",
                      action.name);
        action.name = hit->self->made_name;
    }
    return action;
}

static struct jostle_action on_nothing(const struct hit *hit, enum jostle_action_kind kind)
{
    return (struct jostle_action){.kind = kind, .place = hit->site->place};
}

static enum class_role role_of(const struct hit *hit)
{
    return hit->object ? java_class_of(hit->env, hit->object)->role : CLASS_OTHER;
}

static void report_access(const struct hit *hit, enum jostle_action_kind kind, uint32_t passed)
{
    if (!hit->object && !hit->site->is_static)
        return;
    const uint64_t odd = 0xff51afd7ed558ccd;
    struct jostle_action action = on_nothing(hit, kind);
    action.object =
        java_identity(hit->object) + java_site_member(hit->site) + (uint32_t)hit->index * odd;
    action.name = hit->site->name;
    action.unreported = passed;
    java_report(hit->env, hit->self, action);
}

/* The call has begun once the JDK's code touches the object that was called. */
static void follow_inner_access(const struct hit *hit, uint32_t passed)
{
    struct java_thread *self = hit->self;
    if (self->inner_points == 0 && referenced && java_has_threads()) {
        const uint64_t identity = java_identity(hit->object);
        if (!identity || referenced[identity % REFERENCED_OBJECTS] != identity) {
            countdown_thin(hit->env, self, hit->number, passed < INNER_POINTS ? passed : 0);
            return;
        }
        self->called = identity;
        self->inner_points = INNER_POINTS;
    }
    if (self->inner_points == 0) {
        countdown_rest(hit->env, hit->number, true);
        return;
    }
    self->inner_points--;
    self->is_inside |= java_identity(hit->object) == self->called;
    if (self->is_inside) {
        report_access(hit, hit->site->kind == SITE_INNER_READ ? JOSTLE_READ : JOSTLE_WRITE, 0);
        countdown_thin(hit->env, self, hit->number, passed < INNER_POINTS ? passed : 0);
    }
}

static void report_call(const struct hit *hit, bool writes, uint32_t passed)
{
    const enum class_role role = role_of(hit);
    if (role == CLASS_OTHER)
        return;
    struct jostle_action action = on_object(hit, !writes               ? JOSTLE_READ
                                                 : role == CLASS_PLAIN ? JOSTLE_WRITE
                                                                       : JOSTLE_ATOMIC);
    action.unreported = passed;
    if (role != CLASS_PLAIN) {
        java_report(hit->env, hit->self, action);
        return;
    }
    /* Most string builders are a method's own. */
    const struct java_class *class = java_class_of(hit->env, hit->object);
    if (writes && !class->is_opened && !class->whole &&
        (hit->site->name || strcmp(class->name, "StringBuilder") != 0))
        loading_open(hit->env, hit->object);
    java_report(hit->env, hit->self, action);
    if (class->is_opened) {
        hit->self->called = action.object;
        hit->self->inner_points = INNER_POINTS;
        countdowns_rearm(hit->env, true);
    }
}

/* A loop waits if two turns in a row look at the same things, and write nothing. Returns whether
 * the next turn is to be followed too. */
static bool follow_loop(const struct hit *hit)
{
    struct java_thread *self = hit->self;
    const bool waits = self->loop.site == hit->site && self->loop.looks != 0 &&
                       self->loop.looks == self->loop.last_looks;
    self->loop.site = hit->site;
    self->loop.last_looks = self->loop.looks;
    self->loop.looks = 0;
    if (waits)
        java_report(hit->env, self, on_nothing(hit, JOSTLE_YIELD));
    self->loop.trials = waits ? 1 : (self->loop.trials + 1) % LOOP_TRIALS;
    if (self->loop.trials)
        countdowns_rearm(hit->env, false);
    return self->loop.trials;
}

static void follow_counted(const struct hit *hit)
{
    const enum java_site_kind kind = hit->site->kind;
    const uint32_t passed = countdown_expire(hit->number);
    if (kind == SITE_LINE)
        java_end_start_up();
    if (!java_has_threads() && kind != SITE_LINE) {
        countdown_rest(hit->env, hit->number, false);
        return;
    }
    if (kind == SITE_READ || kind == SITE_WRITE || kind == SITE_ATOMIC_ACCESS)
        report_access(hit,
                      kind == SITE_READ    ? JOSTLE_READ
                      : kind == SITE_WRITE ? JOSTLE_WRITE
                                           : JOSTLE_ATOMIC,
                      passed);
    else if (kind == SITE_CALL_READ || kind == SITE_CALL_WRITE)
        report_call(hit, kind == SITE_CALL_WRITE, passed);
    else if (kind == SITE_LINE)
        java_report(hit->env, hit->self, on_nothing(hit, JOSTLE_LINE));
    else if (follow_loop(hit))
        return;
    countdown_thin(hit->env, hit->self, hit->number, passed);
}

static void report_unlock(const struct hit *hit, struct jostle_action action)
{
    if (java_release(hit->self, action.object))
        java_report(hit->env, hit->self, action);
}

static void fail_at_exit(int status, void *unused)
{
    (void)unused;
    if (status == 0)
        jostle_fail(uncaught);
}

static void note_uncaught(const struct hit *hit)
{
    if (uncaught[0] || !hit->object)
        return;
    jostle_format(uncaught, sizeof uncaught,
                  "a Java thread died of an uncaught %s, though the program exited with 0",
                  java_class_of(hit->env, hit->object)->name);
    if (fails_on_uncaught)
        on_exit(fail_at_exit, NULL);
}

static void note_reference(const struct hit *hit)
{
    if (role_of(hit) != CLASS_PLAIN)
        return;
    if (!java_class_of(hit->env, hit->object)->is_opened)
        loading_open(hit->env, hit->object);
    if (!referenced)
        referenced = lasting_zeros(REFERENCED_OBJECTS * sizeof *referenced);
    const uint64_t identity = java_identity(hit->object);
    referenced[identity % REFERENCED_OBJECTS] = identity;
    countdowns_rearm(hit->env, true);
}

static void follow_unblocking(const struct hit *hit)
{
    struct jostle_action action;
    switch (hit->site->kind) {
    case SITE_MONITOR_EXIT:
        action = on_monitor(hit, JOSTLE_UNLOCK, PART_MONITOR);
        action.is_passing = true;
        report_unlock(hit, action);
        break;
    case SITE_UNLOCK:
        if (role_of(hit) == CLASS_LOCK || role_of(hit) == CLASS_READ_LOCK)
            report_unlock(hit, on_object(hit, JOSTLE_UNLOCK));
        else
            report_call(hit, true, 0);
        break;
    case SITE_NOTIFY:
    case SITE_SIGNAL:
        java_report(hit->env, hit->self, on_monitor(hit, JOSTLE_NOTIFY, PART_WAIT_SET));
        break;
    case SITE_REFERENCE:
        note_reference(hit);
        break;
    case SITE_RELEASE:
        java_report(hit->env, hit->self, on_object(hit, JOSTLE_RELEASE));
        break;
    default:
        note_uncaught(hit);
    }
}

/* JOSTLE_LINE if it is no call of the JDK's after all. */
static struct jostle_action blocking_action(const struct hit *hit)
{
    const enum java_site_kind kind = hit->site->kind;
    const enum class_role role = role_of(hit);
    if (kind == SITE_SLEEP || kind == SITE_PARK) {
        struct jostle_action action =
            on_nothing(hit, kind == SITE_SLEEP ? JOSTLE_SLEEP : JOSTLE_OTHER_WAIT);
        action.may_be_spurious = kind == SITE_PARK;
        return action;
    }
    if (hit->object && kind == SITE_MONITOR_ENTER)
        return on_monitor(hit, JOSTLE_LOCK, PART_MONITOR);
    if (hit->object && (kind == SITE_WAIT || (kind == SITE_AWAIT && role == CLASS_CONDITION))) {
        struct jostle_action action = on_monitor(hit, JOSTLE_AWAIT, PART_WAIT_SET);
        action.lock = kind == SITE_WAIT ? java_identity(hit->object) + PART_MONITOR
                                        : java_whole(hit->env, hit->object);
        return action;
    }
    if (role == CLASS_OTHER)
        return on_nothing(hit, JOSTLE_LINE);
    if (kind == SITE_LOCK && (role == CLASS_LOCK || role == CLASS_READ_LOCK))
        return on_object(hit, role == CLASS_LOCK ? JOSTLE_LOCK : JOSTLE_READ_LOCK);
    if (kind == SITE_JOIN && role == CLASS_THREAD && java_thread_id(hit->object)) {
        struct jostle_action action = on_nothing(hit, JOSTLE_JOIN);
        action.object = java_thread_id(hit->object);
        return action;
    }
    return on_object(hit, kind == SITE_ACQUIRE ? JOSTLE_ACQUIRE
                          : kind == SITE_PUT   ? JOSTLE_PUT
                          : kind == SITE_TAKE  ? JOSTLE_TAKE
                                               : JOSTLE_ATOMIC);
}

static void reached(struct java_env *env, jobject class, jobject object, int index, int number)
{
    (void)class;
    struct java_thread *self = java_self();
    const struct hit hit = {env,    self, java_site_at((uint32_t)number), (uint32_t)number,
                            object, index};
    if (!hit.site || (self->duty == JOSTLE_HOUSEKEEPING && hit.site->kind == SITE_INNER_PARK))
        return;
    const enum java_site_kind kind = hit.site->kind;
    countdowns_follow_switch(env, self);
    if (kind == SITE_INNER_READ || kind == SITE_INNER_WRITE) {
        follow_inner_access(&hit, countdown_expire(hit.number));
        return;
    }
    if (kind == SITE_INNER_PARK) {
        java_report_wait(env, self, hit.site);
        return;
    }
    self->inner_points = 0;
    self->is_inside = false;
    java_report_left(env, self);
    if (java_site_counts_down(kind))
        follow_counted(&hit);
    else if (kind == SITE_SPIN)
        java_report(env, self, on_nothing(&hit, JOSTLE_YIELD));
    else if (kind == SITE_TEST)
        junit_test_starts();
    else if (kind >= SITE_FIRST_BLOCKING)
        java_report_call(env, self, hit.site, blocking_action(&hit));
    else if (object)
        follow_unblocking(&hit);
}

static void done(struct java_env *env, jobject class, int result, int number)
{
    (void)class;
    const struct java_site *site = java_site_at((uint32_t)number);
    if (site)
        java_report_done(env, java_self(), site, result);
}

void hooks_monitor_blocks(struct java_env *env, bool is_entering)
{
    struct java_thread *self = java_self();
    if (self->duty == JOSTLE_HOUSEKEEPING)
        return;
    java_report_wait(env, self, &monitor_in_jdk);
    /* Up to Java 23, one of the threads that wait for a monitor looks at it every second. */
    if (is_entering && self->duty == JOSTLE_APPLICATION)
        java_set_duty(JOSTLE_RECHECKING);
}

void hooks_monitor_unblocked(struct java_env *env)
{
    struct java_thread *self = java_self();
    if (self->duty == JOSTLE_RECHECKING)
        java_set_duty(JOSTLE_APPLICATION);
    java_report_done(env, self, &monitor_in_jdk, true);
}

void hooks_thread_starting(struct java_env *env, jobject thread)
{
    if (java_thread_starting(env, thread)) {
        countdowns_rearm(env, false);
        loading_check_methods();
    }
    struct java_thread *self = java_self();
    /* Inside a call that may block, this would end that call's action. */
    if (self->duty == JOSTLE_APPLICATION && !(self->call.site && self->call.is_reported))
        java_report(env, self,
                    (struct jostle_action){.kind = JOSTLE_START, .place = thread_start.place});
}

void hooks_thread_begins(struct java_env *env, jobject thread)
{
    java_thread_begins(env, thread);
    countdowns_follow_switch(env, java_self());
    if (java_self()->duty == JOSTLE_APPLICATION)
        java_report(env, java_self(),
                    (struct jostle_action){.kind = JOSTLE_LINE, .place = thread_start.place});
}

void hooks_thread_ends(struct java_env *env)
{
    java_report_left(env, java_self());
    java_thread_ends();
}

static bool is_binding, is_bound;

void hooks_on_reflection(struct java_env *env, jobject class)
{
    static const struct java_native natives[] = {{"reached", HOOK_TYPE, (void *)reached},
                                                 {"done", HOOK_DONE_TYPE, (void *)done}};
    if (is_binding)
        is_bound = jni_register_natives(env, class, natives, 2) == 0;
    is_binding = false;
}

/* The JVM prints a warning if the native methods of one of the JDK's packages are bound with none
 * of the JDK's code on the stack. So that is done from inside a call of the JDK's. */
static bool bind(struct java_env *env, jobject class)
{
    jmember list = jni_method_id(env, jni_class_of(env, class), "getDeclaredMethods",
                                 "()[Ljava/lang/reflect/Method;");
    is_binding = true;
    return list && jni_call(env, class, list, NULL) && is_bound;
}

bool hooks_start(struct java_env *env, bool uncaught_fails)
{
    fails_on_uncaught = uncaught_fails;
    const struct writer bytes = java_site_hook_class();
    jobject class = jni_define_class(env, HOOK_CLASS, NULL, bytes.bytes, (int)bytes.size);
    if (!class || !bind(env, class) || !countdowns_start(env, class))
        return false;
    /* Even a program with no hooks is then known to have had an adapter. */
    jostle_act(&(struct jostle_action){.place = thread_start.place, .is_passing = true});
    return true;
}
