#include "access.h"

#include "../protocol/thinning.h"
#include "modules.h"
#include "scheduler.h"
#include "turn.h"

enum {
    MAX_THINNED = 4096,
    /* Looks at the same few things, with nothing between, that make a spin. */
    SPIN_REPEATS = 24,
    PAUSE_NANOSECONDS = 30
};

static struct {
    size_t count;
    uint32_t *skips[MAX_THINNED];
} thinned;

/* The address of the atomic instruction that this thread is executing. */
static __thread uintptr_t atomic_address;

void access_resume(void)
{
    while (thinned.count > 0)
        *thinned.skips[--thinned.count] = 0;
}

void spin_progress(struct thread *self)
{
    self->repeats = 0;
    record_of(self)->spinning = false;
    world->still_turns = 0;
}

static bool is_repeat(struct thread *self, uint64_t key)
{
    uint64_t *recent = self->recent;
    if (key == recent[0] || key == recent[1] || key == recent[2] || key == recent[3])
        return true;
    recent[3] = recent[2];
    recent[2] = recent[1];
    recent[1] = recent[0];
    recent[0] = key;
    self->repeats = 0;
    return false;
}

void spin_look(struct thread *self, uint64_t key, uint64_t cost)
{
    if (is_repeat(self, key) && ++self->repeats > SPIN_REPEATS)
        schedule_give_way(self, cost);
}

static void thin(const struct access_frame *frame, uint32_t skip)
{
    if (thinned.count == MAX_THINNED)
        access_resume();
    if (thinned.count == 0 || thinned.skips[thinned.count - 1] != frame->skip)
        thinned.skips[thinned.count++] = frame->skip;
    *frame->skip = skip;
}

static void after_atomic(struct thread *self, struct step *step)
{
    step->object = atomic_address;
    const uint64_t value = *(const volatile uint8_t *)atomic_address;
    const uint64_t key = hash_mix(step->site + value, atomic_address);
    schedule_point(self, step, ASPECT_AFTER);
    if (!is_repeat(self, key))
        spin_progress(self);
    else
        spin_look(self, key, PAUSE_NANOSECONDS);
}

void on_access(const struct access_frame *frame)
{
    struct thread *self = runtime_enter();
    if (!self)
        return;
    struct step step = {module_site(module_at(frame->caller.pc), frame->caller.pc),
                        frame->operation, frame->address, frame->size};
    if (!process_of(self)->concurrent) {
        thin(frame, UINT32_MAX);
    } else if (frame->after) {
        if (atomic_address)
            after_atomic(self, &step);
        atomic_address = 0;
    } else if (frame->operation == OP_PAUSE) {
        schedule_point(self, &step, ASPECT_BEFORE);
        schedule_give_way(self, PAUSE_NANOSECONDS);
    } else {
        if (frame->operation == OP_LOAD)
            spin_look(self, hash_mix(step.site, frame->address), 0);
        const uint32_t count = schedule_point(self, &step, ASPECT_BEFORE);
        if (frame->operation == OP_ATOMIC)
            atomic_address = frame->address;
        else if (frame->operation == OP_STORE)
            spin_progress(self);
        const uint32_t skip = thinning_skip(count, frame->allowance);
        if (skip && self->repeats == 0)
            thin(frame, skip);
    }
    runtime_leave(self);
}
