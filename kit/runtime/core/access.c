#include "access.h"

#include "injection.h"
#include "protocol/arch/kernel.h"
#include "protocol/thinning.h"
#include "runtime/arch/residue.h"
#include "runtime/arch/single.h"
#include "runtime/base/upcalls.h"
#include "runtime/glibc/rseq.h"
#include "runtime/modules/modules.h"
#include "scheduler.h"
#include "spinning/changes.h"
#include "store_buffer.h"
#include "turn.h"
#include "watched.h"

#include <sys/uio.h>

enum {
    MAX_THINNED = 8192,
    /* How many thinned sites may become preemption points again: at first, and more with each
       change of thread. */
    FIRST_REARMINGS = 4 * MAX_THINNED,
    REARMINGS_PER_SWITCH = 16,
    /* Atomics are few and slow, and most races turn on one. */
    ATOMIC_EXTRA_ALLOWANCE = 3,
    /* Looks at the same few things, with nothing between, that make a spin. */
    SPIN_REPEATS = 24,
    /* How many of those a look is worth if nothing at all has changed. */
    STUCK_REPEATS = 6,
    /* Where a thread has had to wait, it is likely to again. */
    ALERT_POINTS = 64,
    ALERT_SKIP = 4,
    /* A spin is thinned only once it has lasted. */
    SPIN_ALLOWANCE = 10,
    /* Or, where a thread has spun again and again, once it has given way a few times. */
    RECURRING_POINTS = 1024,
    RECURRING_ALLOWANCE = 5,
    /* A wait that counts its rounds changes no more registers than this. */
    COUNTING_CHANGES = 3,
    PAUSE_NANOSECONDS = 30,
    LOOKS_PER_TURN = 4,
    /* Pauses are thinned once no thread has written for 2^12 turns. */
    PAUSE_ALLOWANCE = 12,
    /* More than HotSpot spins for a lock before it goes to sleep. */
    OWN_PAUSES = 1 << 14,
    WATCHED_SITES = 128
};

static struct {
    size_t count;
    uint64_t switches;
    uint64_t rearmed;
    struct {
        struct countdown *countdown;
        struct visit *visit; /* or NULL */
    } sites[MAX_THINNED];
} thinned;

/* What a thread last saw at a site. Sites share slots, which at worst hides a spin for a while. */
static struct watch {
    uint64_t place; /* a hash of the visit and the address */
    uint64_t value;
    uint64_t streak; /* hits since the value last changed */
    uint32_t alert;  /* for how many more points it is thinned only a little */
    bool has_glance;
} watches[WATCHED_SITES];

/* Apart from its watch, which most points clear. */
static struct glance glances[WATCHED_SITES];

struct spinner {
    uint32_t repeats;   /* looks in a row that found nothing new */
    uint64_t recent[4]; /* the keys of its latest looks */
};

THREAD_STATE(struct spinner, spinner_of);

/* The instruction that a thread is in the middle of. */
struct pending {
    uintptr_t pc; /* of an atomic whose second call is due, or 0 */
    uintptr_t address;
    struct visit *visit;
    uint64_t value;
    uint32_t passed;
    uint8_t size;
    bool has_value;
    bool is_updating;
};

THREAD_STATE(struct pending, pending_of);

void access_forget(void)
{
    while (thinned.count > 0) {
        struct countdown *countdown = thinned.sites[--thinned.count].countdown;
        struct visit *visit = thinned.sites[thinned.count].visit;
        /* An unscheduled thread may have counted past zero. */
        if (visit && countdown->left <= countdown->given)
            visit->hits += countdown->given - countdown->left;
        *countdown = (struct countdown){0};
    }
}

void access_resume(void)
{
    const uint64_t budget = FIRST_REARMINGS + ++thinned.switches * REARMINGS_PER_SWITCH;
    if (thinned.rearmed + thinned.count <= budget) {
        thinned.rearmed += thinned.count;
        access_forget();
    }
}

static void thin(struct countdown *countdown, struct visit *visit, uint32_t skip)
{
    if (skip > 0 && !countdown->is_listed) {
        if (thinned.count == MAX_THINNED)
            access_forget();
        thinned.sites[thinned.count].countdown = countdown;
        thinned.sites[thinned.count++].visit = visit;
        countdown->is_listed = true;
    }
    countdown->left = skip;
    countdown->given = skip & MAX_COUNTDOWN;
}

void spin_progress(struct thread *self)
{
    spinner_of(self)->repeats = 0;
    record_of(self)->spinning = false;
    schedule_note_write();
}

static void repeat(struct thread *self, uint64_t cost, uint32_t turns)
{
    spinner_of(self)->repeats = (uint32_t)least(spinner_of(self)->repeats + 1, SPIN_REPEATS + 1);
    if (spinner_of(self)->repeats > SPIN_REPEATS)
        schedule_spin(self, cost, turns);
}

void spin_look(struct thread *self, uint64_t key, uint64_t cost)
{
    uint64_t *recent = spinner_of(self)->recent;
    if (key == recent[0] || key == recent[1] || key == recent[2] || key == recent[3]) {
        repeat(self, cost, 1);
        return;
    }
    recent[3] = recent[2];
    recent[2] = recent[1];
    recent[1] = recent[0];
    recent[0] = key;
    spinner_of(self)->repeats = 0;
}

/* Only for an address that this thread has touched before, and so one that is unlikely to fault. */
static uint64_t peek(uintptr_t address, size_t size)
{
    typedef uint64_t __attribute__((aligned(1))) any_uint64;
    typedef uint32_t __attribute__((aligned(1))) any_uint32;
    if (size >= sizeof(uint64_t))
        return *(const volatile any_uint64 *)address;
    if (size >= sizeof(uint32_t))
        return *(const volatile any_uint32 *)address;
    const volatile uint8_t *bytes = (const volatile uint8_t *)address;
    return size > 1 ? bytes[0] | (uint64_t)bytes[1] << 8 : bytes[0];
}

static bool read_safely(uintptr_t address, size_t size, uint64_t *value)
{
    const struct iovec to = {value, size}, from = {(void *)address, size};
    *value = 0;
    return KERNEL(SYS_process_vm_readv, KERNEL(SYS_gettid), &to, 1, &from, 1, 0) == (long)size;
}

static unsigned count_changes(struct watch *watch, const struct access_frame *frame)
{
    struct glance *glance = &glances[watch - watches];
    if (!watch->has_glance)
        *glance = (struct glance){0};
    watch->has_glance = true;
    return changes_since(glance, frame);
}

static struct watch *watch_of(const struct visit *visit)
{
    return &watches[(size_t)(visit - shared->visits) % WATCHED_SITES];
}

/* Whether the thread touched this same address the last time that it was stopped here. */
static bool is_steady(const struct visit *visit, uintptr_t address)
{
    const uint64_t place = hash_mix((uint64_t)(visit - shared->visits) << 48, address);
    struct watch *watch = watch_of(visit);
    if (watch->place == place)
        return true;
    *watch = (struct watch){.place = place};
    return false;
}

static uint32_t count_hits(struct visit *visit, uint32_t passed, unsigned allowance)
{
    struct watch *watch = watch_of(visit);
    const uint32_t skip = thinning_skip(visit->hits += 1 + passed, allowance);
    if (watch->alert == 0)
        return skip;
    watch->alert--;
    return (uint32_t)least(skip, ALERT_SKIP);
}

/* The thread has found nothing new. These hits do not make the site hot, so that the next wait
 * here is noticed as soon. With the same registers too, only another thread can end the loop, and
 * it does no harm to hurry the clock. */
static uint32_t count_spin(struct thread *self, const struct visit *visit, const struct step *step,
                           uint32_t passed, bool hurries)
{
    struct watch *watch = watch_of(visit);
    const uint64_t awaited = watch->value;
    const uint64_t streak = watch->streak += 1 + passed;
    if (hurries) {
        spinner_of(self)->repeats += STUCK_REPEATS - 1;
        repeat(self, PAUSE_NANOSECONDS, 1 + passed / LOOKS_PER_TURN);
    } else {
        repeat(self, passed / 4, 1);
    }
    if (spinner_of(self)->repeats > SPIN_REPEATS)
        watch->alert = ALERT_POINTS;
    const bool recurs = visit->count > RECURRING_POINTS && edition_has(SINCE_MORE_THINNING);
    const uint32_t skip = thinning_skip(streak, recurs ? RECURRING_ALLOWANCE : SPIN_ALLOWANCE);
    /* The look that ends the wait must not be passed over, or waits would add up to one streak. */
    uint64_t value;
    if (skip == 0 ||
        (read_safely(step->object, least(step->extent, sizeof value), &value) && value == awaited))
        return skip;
    watch->streak = 0;
    return 0;
}

/* A computation may read one variable again and again, but its registers keep changing. A wait may
 * read its own count of rounds. */
static uint32_t follow_load(struct thread *self, const struct access_frame *frame,
                            const struct step *step, struct visit *visit, uint32_t passed)
{
    struct watch *watch = watch_of(visit);
    bool is_own_count = false;
    if (is_steady(visit, frame->address) && frame->size <= sizeof(uint64_t)) {
        const uint64_t last = watch->value;
        watch->value = peek(frame->address, frame->size);
        const unsigned changes =
            watch->value == last ? count_changes(watch, frame) : SAVED_REGISTERS;
        if (changes <= (frame->may_spin ? COUNTING_CHANGES : 0))
            return count_spin(self, visit, step, passed, changes == 0);
        is_own_count = watch->value != last && !frame->may_spin;
    }
    watch->streak = 0;
    if (!is_own_count)
        spinner_of(self)->repeats = 0;
    return count_hits(visit, passed, frame->allowance);
}

void access_interrupt(struct thread *self)
{
    struct pending *pending = pending_of(self);
    if (pending->is_updating)
        pending->has_value = read_safely(pending->address, pending->size, &pending->value);
}

/* Another processor can write between the read and the write of an instruction such as
 * `incl (%rdi)`. Putting back what it had read, just before it runs, has the same effect. */
static void split_update(struct thread *self, const struct step *step)
{
    struct pending *pending = pending_of(self);
    pending->is_updating = true;
    pending->has_value = false;
    pending->address = step->object;
    pending->size = (uint8_t)step->extent;
    schedule_point(self, step, ASPECT_AFTER);
    pending->is_updating = false;
    uint64_t value;
    if (pending->has_value && read_safely(step->object, step->extent, &value) &&
        value != pending->value)
        __builtin_memcpy((void *)step->object, &pending->value, step->extent);
}

/* A wait may count its rounds in memory, so a steady store does not end this thread's spin. */
static uint32_t follow_store(struct thread *self, const struct access_frame *frame,
                             const struct step *step, struct visit *visit, uint32_t passed)
{
    if (frame->updates && frame->size <= sizeof(uint64_t) && shared->settings.cpus > 1 &&
        !self->shares_storage)
        split_update(self, step);
    if (!is_steady(visit, frame->address))
        spin_progress(self);
    schedule_note_write();
    return count_hits(visit, passed, frame->allowance);
}

static void begin_atomic(struct thread *self, const struct access_frame *frame, struct visit *visit,
                         uint32_t passed)
{
    struct pending *pending = pending_of(self);
    pending->pc = frame->caller.pc;
    pending->address = frame->address;
    pending->visit = visit;
    pending->passed = passed;
    pending->has_value = is_steady(visit, frame->address);
    pending->value = pending->has_value ? peek(frame->address, frame->size) : 0;
    thin(frame->countdown - 1, NULL, 0);
}

/* An atomic that changed nothing, such as a failed compare-and-swap, is a look. Both of its
 * countdowns are set here, so that they run out together. */
static void end_atomic(struct thread *self, const struct access_frame *frame, struct step *step)
{
    struct pending *pending = pending_of(self);
    struct visit *visit = pending->visit;
    const uint32_t passed = pending->passed;
    const bool is_look =
        pending->has_value && peek(pending->address, frame->size) == pending->value;
    pending->pc = 0;
    step->object = pending->address;
    schedule_point(self, step, ASPECT_AFTER);
    uint32_t skip;
    if (is_look) {
        struct watch *watch = watch_of(visit);
        watch->value = pending->value;
        skip = count_spin(self, visit, step, passed, count_changes(watch, frame) == 0);
    } else {
        watch_of(visit)->streak = 0;
        spin_progress(self);
        skip = count_hits(visit, passed, frame->allowance + (unsigned)ATOMIC_EXTRA_ALLOWANCE);
    }
    thin(frame->countdown, NULL, skip);
    thin(frame->countdown + 1, visit, skip);
}

/* Each pause that was passed over counts as it would have, had it been a preemption point. */
static uint32_t follow_pause(struct thread *self, uint32_t passed)
{
    shared->totals.effort += passed;
    schedule_spin(self, PAUSE_NANOSECONDS, 1 + passed);
    return thinning_skip(schedule_still_turns(), PAUSE_ALLOWANCE);
}

static void begin_access(struct thread *self, const struct access_frame *frame,
                         const struct step *step)
{
    const uint32_t passed = frame->countdown->given;
    frame->countdown->given = 0;
    if (passed >= HITS_PER_STEP)
        schedule_charge(self, passed / HITS_PER_STEP);
    struct visit *visit = schedule_point(self, step, ASPECT_BEFORE);
    if (frame->operation == OP_PAUSE)
        thin(frame->countdown, NULL, follow_pause(self, passed));
    else if (frame->operation == OP_ATOMIC)
        begin_atomic(self, frame, visit, passed);
    else if (frame->operation == OP_LOAD)
        thin(frame->countdown, visit, follow_load(self, frame, step, visit, passed));
    else
        thin(frame->countdown, visit, follow_store(self, frame, step, visit, passed));
    if (self->role == ROLE_PLAIN && store_buffer_before(self, frame, visit))
        access_forget();
}

/* A runtime's own memory is not searched. Nor does its short spin before it sleeps give way, as
 * that would end the others' holds. */
static void pass_hidden(struct thread *self, const struct access_frame *frame)
{
    const bool pauses = frame->operation == OP_PAUSE;
    if (pauses && frame->countdown->given)
        schedule_spin(self, PAUSE_NANOSECONDS, 1);
    thin(frame->countdown, NULL, pauses ? OWN_PAUSES : MAX_COUNTDOWN);
}

bool access_awaits_end(const struct thread *self, uintptr_t pc)
{
    return pending_of(self)->pc == pc;
}

void access_pass_over(struct countdown *countdown, uint32_t hits)
{
    thin(countdown, NULL, hits);
}

void access_perform(struct thread *self, const struct access_frame *frame, struct step *step)
{
    if (frame->after)
        end_atomic(self, frame, step);
    else
        begin_access(self, frame, step);
}

void on_access(const struct access_frame *frame)
{
    residue_note(frame->caller.sp - RED_ZONE);
    const bool has_loaded = single_end(frame);
    if (frame->after && !(this_thread && access_awaits_end(this_thread, frame->caller.pc)))
        return;
    if (!frame->after && !has_loaded && rseq_is_in_section(frame->caller.pc)) {
        shared->control.progress++; /* which tells a store buffer that it has missed a site */
        return;
    }
    struct thread *self = runtime_enter();
    if (!self)
        return;
    const struct module *module = module_at(frame->caller.pc);
    struct step step = {module_site(module, frame->caller.pc), frame->operation, frame->address,
                        frame->size};
    if (!process_of(self)->concurrent || !run_has_begun()) {
        access_pass_over(frame->countdown, MAX_COUNTDOWN);
    } else if (schedule_has_hidden &&
               (schedule_hides(step.site) || watched_holds(frame->address))) {
        pass_hidden(self, frame);
    } else if (has_loaded) {
        if (store_buffer_after_load(self, frame, &step))
            access_forget();
    } else if (frame->after) {
        end_atomic(self, frame, &step);
    } else {
        if (schedule_seeks_cycle())
            upcalls.look_for_cycle(self, &frame->caller, frame->registers, SAVED_REGISTERS);
        injection_access(self, &step,
                         module_is_library(module, frame->caller.pc) &&
                             frame->operation != OP_PAUSE);
        begin_access(self, frame, &step);
    }
    runtime_leave(self);
}
