#include "threads.h"

#include "classes/calls.h"
#include "objects.h"

#include <string.h>

/* A newer thread takes the place of an older, whose join is then a wait like any other. */
enum { REMEMBERED_THREADS = 1 << 14 };

static struct started {
    uint64_t identity;
    uint32_t id;
} * started;

static struct java_thread *spares;
static __thread struct java_thread *self;
static __thread bool started_by_jvm, started_with_jvm;
static bool has_threads;

struct java_thread *java_self(void)
{
    if (self)
        return self;
    self = spares ? spares : lasting_zeros(sizeof *self);
    spares = self->next_spare;
    memset(self, 0, sizeof *self);
    self->duty = started_by_jvm ? JOSTLE_HOUSEKEEPING : JOSTLE_APPLICATION;
    return self;
}

void java_thread_keeps_house(bool is_booting)
{
    started_with_jvm = is_booting;
    started_by_jvm = true;
    jostle_set_duty(JOSTLE_HOUSEKEEPING);
}

struct java_thread *java_self_if_known(void)
{
    return self;
}

void java_set_duty(enum jostle_duty duty)
{
    jostle_set_duty(java_self()->duty = duty);
}

bool java_has_threads(void)
{
    return has_threads;
}

uint32_t java_thread_id(jobject thread)
{
    const uint64_t identity = java_identity(thread);
    const struct started *entry = started ? &started[identity % REMEMBERED_THREADS] : NULL;
    return entry && entry->identity == identity ? entry->id : 0;
}

void java_thread_started(jobject thread)
{
    const uint32_t id = jostle_last_started();
    const uint64_t identity = java_identity(thread);
    if (!started)
        started = lasting_zeros(REMEMBERED_THREADS * sizeof *started);
    started[identity % REMEMBERED_THREADS] = (struct started){identity, id};
}

/* The JDK's cleaners look at their queue once a minute, for ever. */
static bool is_cleaner(struct java_env *env, jobject thread)
{
    struct java_thread_info info = {0};
    if (!is_any_of(java_class_of(env, thread)->name, "InnocuousThread ") ||
        jvmti_thread_info(jvmti, thread, &info) != 0)
        return false;
    const bool cleans = starts_with_any(info.name, "Cleaner- Common-Cleaner ");
    jvmti_free(jvmti, info.name);
    return cleans;
}

void java_end_start_up(void)
{
    if (java_self()->duty == JOSTLE_BYSTANDER)
        java_set_duty(JOSTLE_APPLICATION);
}

bool java_thread_starting(struct java_env *env, jobject thread)
{
    if (has_threads || !thread || is_cleaner(env, thread))
        return false;
    java_end_start_up();
    return has_threads = true;
}

void java_thread_begins(struct java_env *env, jobject thread)
{
    const bool keeps_house = started_with_jvm || is_cleaner(env, thread);
    java_set_duty(keeps_house ? JOSTLE_HOUSEKEEPING : JOSTLE_APPLICATION);
    has_threads |= !keeps_house;
}

void java_thread_is_first(void)
{
    started_with_jvm = true;
}

void java_thread_ends(void)
{
    if (!self)
        return;
    self->next_spare = spares;
    spares = self;
    self = NULL;
}
