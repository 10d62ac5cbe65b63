#include "countdowns.h"

#include "../common/thinning.h"

struct thinned {
    uint32_t count;
    uint16_t slots[COUNTDOWNS];
    bool is_listed[COUNTDOWNS];
};

static struct countdowns {
    jobject array;
    const struct java_thread *latest;
    uint32_t given[COUNTDOWNS];
    struct thinned outer, inner;
} * state;

bool countdowns_start(struct java_env *env, jobject hooks)
{
    jmember field = jni_static_field_id(env, hooks, "countdowns", "[I");
    jobject array = field ? jni_new_int_array(env, COUNTDOWNS) : NULL;
    if (!array)
        return false;
    jni_set_static_object_field(env, hooks, field, array);
    state = lasting_zeros(sizeof *state);
    state->array = jni_new_global(env, array);
    return true;
}

static void set(struct java_env *env, uint32_t slot, uint32_t gap)
{
    state->given[slot] = gap;
    jni_set_ints(env, state->array, (int)slot, 1, &(int32_t){(int32_t)gap});
}

static void pass_over(struct java_env *env, struct thinned *list, uint32_t slot, uint32_t gap)
{
    if (gap && !list->is_listed[slot]) {
        list->is_listed[slot] = true;
        list->slots[list->count++] = (uint16_t)slot;
    }
    if (gap)
        set(env, slot, gap);
}

uint32_t countdown_expire(uint32_t site)
{
    const uint32_t passed = state->given[site % COUNTDOWNS];
    state->given[site % COUNTDOWNS] = 0;
    return passed;
}

void countdown_thin(struct java_env *env, struct java_thread *self, uint32_t site, uint32_t passed)
{
    pass_over(env, &state->outer, site % COUNTDOWNS,
              thinning_gap(&self->hits[site % COUNTED_SITES], passed));
}

void countdown_rest(struct java_env *env, uint32_t site, bool is_inner)
{
    pass_over(env, is_inner ? &state->inner : &state->outer, site % COUNTDOWNS, LONGEST_GAP);
}

static void rearm(struct java_env *env, struct thinned *list)
{
    while (list->count > 0) {
        const uint32_t slot = list->slots[--list->count];
        list->is_listed[slot] = false;
        set(env, slot, 0);
    }
}

void countdowns_rearm(struct java_env *env, bool only_inner)
{
    rearm(env, &state->inner);
    if (!only_inner)
        rearm(env, &state->outer);
}

void countdowns_follow_switch(struct java_env *env, const struct java_thread *self)
{
    if (state->latest == self)
        return;
    state->latest = self;
    countdowns_rearm(env, false);
}
