#include "scheduler.h"

#include "access.h"
#include "choice.h"
#include "clock.h"
#include "ending.h"
#include "guests.h"
#include "injection.h"
#include "runtime/base/upcalls.h"
#include "runtime/pickers/picker.h"
#include "turn.h"

enum {
    /* Long enough that small programs never meet it, and so keep their occurrences. */
    QUANTUM_STEPS = 10000,
    /* A hold must end even if the others poll for ever in a way that does not look like a spin. */
    HOLD_STEPS = 200000,
    HOLD_HALVINGS = 9,
    PICK_STEPS = 50, /* what passing the turn counts as, in work_done */
    /* Less than a step takes on any machine, so that no timeout fires early for being under us. */
    STEP_NANOSECONDS = 2,
    /* What it takes Linux to put a thread to sleep and wake it, with cores to spare. */
    BLOCKING_NANOSECONDS = 5 * MICROSECOND,
    PARKING_NANOSECONDS = 200, /* the same for Go and a goroutine */
    /* A thread that does this many things with no point among them may be in an endless loop. From
     * then on, every QUANTUM_STEPS of them are a quantum. */
    UNLOGGED_PATIENCE = 200000,
    /* Rounds in which every thread only spins before a held one counts as being waited for. */
    SPIN_ROUNDS = 4,
    /* A loop that hands over the same work again and again can look like a spin for that long, but
     * blocks or changes something before this many. */
    PATIENT_SPIN_ROUNDS = 32,
    /* After this many idle turns a spin is taken to wait for the clock, which then runs
     * SPIN_SPEEDUP times too fast, and after LONG_SPIN 1 ms a turn. A bounded back-off stays below
     * the first, and no plausible delay loop reaches the second. */
    SHORT_SPIN = 2000,
    LONG_SPIN = 1000000,
    SPIN_SPEEDUP = 30,
    /* When all threads have spun for long, a switch at every turn would only cost real time. */
    LONG_SPIN_SWITCH_TURNS = 64,
    /* Looking at the outside takes system calls, so spinners do it only this often. */
    LOOK_AROUND_TURNS = 256,
    /* A runtime that makes this many hidden calls in a row may be polling for another thread. */
    HIDDEN_PATIENCE = 2000,
    MAX_HIDDEN_MODULES = 8
};

struct scheduler {
    bool must_switch;
    uint32_t quantum;     /* steps of the running thread since it was picked */
    uint32_t idle_turns;  /* turns given up by spinning since anything else happened */
    uint64_t still_turns; /* the same since memory was last written */
    uint64_t extra_work;  /* in work_done, beyond the logged steps */
    uint64_t stall_work;  /* work_done when the latest stall began */
    uint64_t unlogged;    /* calls of schedule_unlogged_work since the step below */
    uint64_t unlogged_step;
    uint64_t hidden_step;
    uint32_t hidden_calls;    /* since that step */
    uint32_t stalled;         /* threads that an injector has stopped, until their time is up */
    uint32_t holds_run_out;   /* that ended only because they had lasted too long */
    uint32_t named_by_picker; /* index of the thread that its latest switch was to */
    uint64_t until_bits;      /* a Bloom filter of the places that end the current holds */
};

static RUN_STATE(struct scheduler, state);
static RUN_TABLE(unsigned char, picker_bytes, PICKER_MEMORY_BYTES);

/* The work_done at which a held thread resumes, whatever happens. */
THREAD_STATE(uint64_t, hold_limit_of);

THREAD_STATE(bool, has_spun);

static struct {
    size_t count;
    uint32_t modules[MAX_HIDDEN_MODULES];
} hidden;

uint64_t work_done(void)
{
    return shared->totals.steps + state->extra_work;
}

THREAD_STATE(bool, is_stalled);

/* A stall is over when its time is, and not when its thread next runs: the clock is hurried for it,
 * and would go on racing meanwhile. */
static void end_stall(const struct thread *thread)
{
    state->stalled -= *is_stalled(thread);
    *is_stalled(thread) = false;
}

static void enqueue(struct thread *thread)
{
    if (state->stalled)
        end_stall(thread);
    thread_move(thread, THREAD_RUNNABLE, &world->runnable);
    if (shared->plan.picker.kind != PICKER_NONE)
        picker_enqueued(&shared->plan.picker, thread->index);
}

void schedule_ready(struct thread *thread)
{
    if (thread->role != ROLE_CARRIER || !guests_keep_back(thread))
        enqueue(thread);
}

static void put_first(struct thread *thread)
{
    enqueue(thread);
    list_remove(&world->runnable, LINK_QUEUE, thread);
    list_insert(&world->runnable, LINK_QUEUE, thread, list_entry(world->runnable.first));
}

static struct thread *least_hold(void)
{
    struct thread *best = list_entry(world->held.first);
    LIST_FOR_EACH (thread, &world->held, LINK_QUEUE) {
        if (shared->fired[best->hold].intervention.value == 0)
            break;
        if (shared->fired[thread->hold].intervention.value <
            shared->fired[best->hold].intervention.value)
            best = thread;
    }
    return best;
}

static void release_least_hold(void)
{
    put_first(least_hold());
    state->idle_turns = 0;
}

static bool is_hold_waited_for(uint32_t rounds)
{
    return rounds >= SPIN_ROUNDS && world->held.length &&
           (rounds >= PATIENT_SPIN_ROUNDS ||
            shared->fired[least_hold()->hold].intervention.value < RANK_PATIENT);
}

static uint64_t until_bit(site_key site, uint32_t thread)
{
    return UINT64_C(1) << hash_mix(site, (uint64_t)thread << 20) % 64;
}

static void release_holds_at(const struct visit *visit)
{
    /* A thousand threads may be held until one place, so most steps must not look at them. */
    const uint32_t id = shared->threads[visit->thread].id;
    if (!(state->until_bits & (until_bit(visit->site, id) | until_bit(visit->site, THREAD_ANY))))
        return;
    /* Backwards, so that they reach the queue in the order in which they were held. */
    for (struct thread *thread = list_entry(world->held.last), *previous; thread;
         thread = previous) {
        previous = list_entry(thread->links[LINK_QUEUE].previous);
        if (place_matches(&shared->fired[thread->hold].intervention.until, visit)) {
            put_first(thread);
            state->must_switch = true;
        }
    }
}

/* It halves with each hold that runs out, so that many together stay below the livelock limit. */
static uint64_t hold_patience(void)
{
    return HOLD_STEPS >> least(state->holds_run_out, HOLD_HALVINGS);
}

static void release_overdue_holds(void)
{
    for (struct thread *oldest;
         (oldest = list_entry(world->held.first)) && *hold_limit_of(oldest) <= work_done();) {
        state->holds_run_out++;
        schedule_ready(oldest);
    }
}

void schedule_admit_unscheduled(void)
{
    LIST_FOR_EACH (thread, &world->unscheduled, LINK_QUEUE)
        if (turn_take_request(thread))
            schedule_ready(thread);
}

static void await_runnable(struct thread *self)
{
    world->is_idle = true;
    upcalls.all_waiting(self);
    world->is_idle = false;
}

struct thread *schedule_pick(struct thread *self)
{
    state->extra_work += PICK_STEPS;
    release_overdue_holds();
    for (;;) {
        schedule_admit_unscheduled();
        if (world->has_carriers)
            guests_arrange(self);
        struct thread *next = list_entry(world->runnable.first);
        if (!next) {
            if (world->held.length)
                release_least_hold();
            else
                await_runnable(self);
            continue;
        }
        const struct process *process = process_of(next);
        if (process->stopped) {
            thread_move(next, THREAD_RUNNABLE, &world->suspended);
            continue;
        }
        if (process->taker)
            next = list_entry(process->taker);
        thread_move(next, THREAD_RUNNABLE, NULL);
        state->must_switch = false;
        state->quantum = 0;
        return next->role == ROLE_GUEST && next->partner ? carrier_of(next) : next;
    }
}

static __attribute__((noinline)) void run_others_of_guest(struct thread *self)
{
    if (self->leave_carrier) {
        self->leave_carrier(self);
        return;
    }
    struct thread *carrier = carrier_of(self);
    turn_switch(carrier, schedule_pick(carrier));
    thread_move(self, THREAD_RUNNABLE, NULL); /* its carrier may have been picked for a signal */
    access_resume();
}

static void run_others(struct thread *self)
{
    if (self->role == ROLE_GUEST) {
        run_others_of_guest(self);
        return;
    }
    struct thread *next = schedule_pick(self);
    if (next != self) {
        turn_switch(self, next);
        access_resume();
    }
}

static void go_last(struct thread *self)
{
    schedule_ready(self);
    run_others(self);
}

void schedule_go_last(struct thread *self)
{
    go_last(self);
}

void schedule_run_first(struct thread *self, struct thread *other)
{
    put_first(self);
    put_first(other);
    run_others(self);
}

void schedule_admit_taker(struct thread *self)
{
    struct process *process = process_of(self);
    while (process->taker && process->taker != self->index + 1) {
        put_first(self);
        run_others(self);
    }
    process->taker = 0;
}

static struct thread *find_waiting(uint32_t id)
{
    struct thread *named = &all_threads[state->named_by_picker];
    if (named->queue == offsetof(struct world, runnable) + 1 && record_of(named)->id == id)
        return named;
    LIST_FOR_EACH (thread, &world->runnable, LINK_QUEUE)
        if (record_of(thread)->id == id)
            return thread;
    LIST_FOR_EACH (thread, &world->held, LINK_QUEUE)
        if (record_of(thread)->id == id)
            return thread;
    return NULL;
}

/* Puts the thread that a switch names first. False if that changes nothing. */
static bool take_switch(const struct fired *choice, bool leaving)
{
    struct thread *next = find_waiting(choice->intervention.value);
    if (!next || (leaving && next == list_entry(world->runnable.first)))
        return false;
    choice_record(choice);
    put_first(next);
    return true;
}

static bool intervene(struct thread *self, const struct fired *choice)
{
    const struct intervention *intervention = &choice->intervention;
    access_interrupt(self);
    if (intervention->action == ACTION_SWITCH && take_switch(choice, false)) {
        go_last(self);
        return true;
    }
    if (intervention->action != ACTION_HOLD)
        return false;
    self->hold = choice_record(choice);
    *hold_limit_of(self) = work_done() + hold_patience();
    if (!world->held.length)
        state->until_bits = 0;
    if (intervention->until.site != SITE_NONE)
        state->until_bits |= until_bit(intervention->until.site, intervention->until.thread);
    state->idle_turns = 0;
    thread_move(self, THREAD_HELD, &world->held);
    run_others(self);
    return true;
}

static void end_quantum(struct thread *self)
{
    if (shared->totals.ending == ENDING_TIMEOUT)
        run_end(self, ENDING_TIMEOUT);
    clock_keep_up(self);
    schedule_admit_unscheduled();
    world->awaits_carrier = true;
    state->must_switch = true;
}

/* Others may poll for a stalled thread in a way that does not look like a spin. At the usual pace
 * they would reach the livelock limit before the stall ends, so after a while each step is slow. */
static uint64_t step_time(void)
{
    const bool polls = state->stalled && work_done() - state->stall_work > QUANTUM_STEPS;
    return polls ? least(MILLISECOND, time_until(clock_next_deadline()) + STEP_NANOSECONDS)
                 : STEP_NANOSECONDS;
}

static struct visit *arrive(struct thread *self, const struct step *step, enum aspect aspect)
{
    struct thread_record *record = record_of(self);
    record->site = site_with_aspect(step->site, aspect);
    record->operation = step->operation;
    record->object = step->object;
    if (shared->totals.effort > shared->plan.effort_limit)
        run_end(self, ENDING_LIVELOCK);
    clock_advance(self, step_time());
    if (++state->quantum > QUANTUM_STEPS)
        end_quantum(self);
    return visit_count(self, record->site, step->operation);
}

static void depart(struct thread *self, const struct step *step, const struct visit *visit)
{
    event_log(self, visit, step->object, step->extent);
    if (world->held.length)
        release_holds_at(visit);
}

/* The model of the kernel goes by the carrier's own record. */
static __attribute__((noinline)) struct thread *
hand_to_guest(struct thread *self, const struct step *step, enum aspect aspect)
{
    schedule_unlogged_wait(self, step);
    record_of(self)->site = site_with_aspect(step->site, aspect);
    record_of(actor_of(self))->state = aspect == ASPECT_BLOCK ? THREAD_BLOCKED : THREAD_RUNNABLE;
    return actor_of(self);
}

void schedule_log(struct thread *self, const struct step *step, enum aspect aspect)
{
    depart(self, step, visit_count(self, site_with_aspect(step->site, aspect), step->operation));
}

void schedule_charge(struct thread *self, uint32_t steps)
{
    shared->totals.effort += steps;
    state->quantum += steps;
    state->extra_work += steps;
    clock_advance(self, (uint64_t)steps * STEP_NANOSECONDS);
}

void schedule_unlogged_work(struct thread *self)
{
    if (state->unlogged_step != shared->totals.steps) {
        state->unlogged_step = shared->totals.steps;
        state->unlogged = 0;
    }
    if (!run_has_begun() || ++state->unlogged < UNLOGGED_PATIENCE ||
        state->unlogged % QUANTUM_STEPS != 0)
        return;
    schedule_charge(self, QUANTUM_STEPS);
    end_quantum(self);
    go_last(self);
    state->unlogged_step = shared->totals.steps; /* the others' steps do not end its loop */
}

struct visit *schedule_controlled_point(struct thread *self, const struct step *step,
                                        enum aspect aspect)
{
    if (self->role == ROLE_CARRIER)
        self = hand_to_guest(self, step, aspect);
    struct visit *visit = arrive(self, step, aspect);
    const bool contested = world->runnable.length + world->held.length > 0;
    /* A thread that is about to take a signal goes straight on to its handler. */
    if (process_of(self)->taker != self->index + 1) {
        struct fired choice;
        visit->contested += contested && choice_is_searching();
        const bool intervened = contested && choose(visit, &choice) && intervene(self, &choice);
        if (!intervened && state->must_switch)
            go_last(self);
    }
    depart(self, step, visit);
    return visit;
}

static __thread struct errand {
    void (*stop)(struct thread *self, void *context);
    void *context;
} errand;

static void run_errand(void)
{
    const struct errand own = errand;
    struct thread *self = runtime_enter();
    if (self) {
        own.stop(self, own.context);
        runtime_leave(self);
    }
}

void schedule_aside(struct thread *self, void (*stop)(struct thread *self, void *context),
                    void *context)
{
    const struct reported_action action = self->action;
    if (!action.step_aside) {
        stop(self, context);
        return;
    }
    const struct suspended_offer before = injection_suspend(self);
    const bool was_in_own_work = record_of(self)->in_own_work;
    record_of(self)->in_own_work = false;
    self->action.step_aside = NULL;
    errand = (struct errand){stop, context};
    runtime_leave(self);
    action.step_aside(run_errand);
    runtime_enter();
    self->action = action;
    record_of(self)->in_own_work = was_in_own_work;
    injection_resume(self, &before);
}

static void spin_once(struct thread *self, void *cost)
{
    schedule_give_way(self, *(const uint64_t *)cost);
}

void schedule_yield_aside(struct thread *self, uint64_t cost)
{
    schedule_aside(self, spin_once, &cost);
}

struct action_stop {
    struct thread_record at; /* giving up the lock may pass other points */
    const struct fired *choice;
    uint32_t *fired;
};

static void stop_at_action(struct thread *self, void *context)
{
    const struct action_stop *stop = context;
    struct thread_record *record = record_of(self);
    record->site = stop->at.site;
    record->operation = stop->at.operation;
    record->object = stop->at.object;
    const uint32_t index = shared->totals.fired;
    if (stop->choice && intervene(self, stop->choice))
        *stop->fired = index;
    else if (state->must_switch)
        go_last(self);
}

void schedule_action(struct thread *self, const struct step *step, enum aspect aspect,
                     uint32_t *fired)
{
    struct visit *visit = arrive(self, step, aspect);
    if (!site_is_passing(step->site) && process_of(self)->taker != self->index + 1) {
        const bool contested = world->runnable.length + world->held.length > 0;
        visit->contested += contested && choice_is_searching();
        struct fired choice;
        const bool is_chosen = contested && choose(visit, &choice);
        if (is_chosen || (contested && state->must_switch))
            schedule_aside(
                self, stop_at_action,
                &(struct action_stop){*record_of(self), is_chosen ? &choice : NULL, fired});
        else if (state->must_switch)
            go_last(self);
        /* After any stop, as only then may the others have gone to sleep. */
        self->action.occurrence = visit->count;
        if (aspect == ASPECT_BEFORE)
            injection_point(self, step);
        self->action.occurrence = 0;
    }
    depart(self, step, visit);
}

bool schedule_hides(site_key site)
{
    for (size_t i = 0; i < hidden.count; i++)
        if (hidden.modules[i] == site_module(site))
            return true;
    return false;
}

bool schedule_has_hidden;

void schedule_hide_module(uint32_t module)
{
    schedule_has_hidden = true;
    if (hidden.count < MAX_HIDDEN_MODULES && !schedule_hides(site_make(module, 0, 0)))
        hidden.modules[hidden.count++] = module;
}

void schedule_show_module(uint32_t module)
{
    for (size_t i = 0; i < hidden.count; i++)
        if (hidden.modules[i] == module)
            hidden.modules[i] = hidden.modules[--hidden.count];
}

/* The starts and joins of threads are still logged, as they fix the order of much else. */
static bool passes_hidden(struct thread *self, const struct step *step, enum aspect aspect)
{
    const uint32_t operation = step->operation;
    if (!schedule_hides(step->site) || !run_has_begun())
        return false;
    if (record_of(self)->duty == JOSTLE_UNSEEN)
        return true;
    if (operation == OP_THREAD_CREATE || operation == OP_JOIN) {
        depart(self, step, arrive(self, step, aspect));
        return true;
    }
    if ((operation < OP_MUTEX_LOCK || operation > OP_FUTEX_WAKE) && operation != OP_CLOCK &&
        operation != OP_DETACH)
        return false;
    if (has_duties) { /* such a runtime yields or sleeps when it polls */
        schedule_charge(self, 1);
        return true;
    }
    state->hidden_calls = state->hidden_step == shared->totals.steps ? state->hidden_calls + 1 : 0;
    state->hidden_step = shared->totals.steps;
    schedule_charge(self, 1);
    return state->hidden_calls < HIDDEN_PATIENCE;
}

void schedule_call_point(struct thread *self, const struct step *step, enum aspect aspect)
{
    if ((hidden.count && passes_hidden(self, step, aspect)) || self->is_quiet)
        return;
    injection_point(self, step);
    schedule_point(self, step, aspect);
}

void schedule_last_point(struct thread *self, const struct step *step)
{
    if (self->role == ROLE_CARRIER)
        self = hand_to_guest(self, step, ASPECT_BLOCK);
    clock_charge(self, self->role == ROLE_GUEST ? PARKING_NANOSECONDS : BLOCKING_NANOSECONDS);
    struct visit *visit = arrive(self, step, ASPECT_BLOCK);
    const bool contested = world->runnable.length + world->held.length > 1;
    visit->contested += contested && choice_is_searching();
    state->idle_turns = 0;
    record_of(self)->spinning = false;
    depart(self, step, visit);
    struct fired choice;
    if (contested && choose(visit, &choice) && choice.intervention.action == ACTION_SWITCH)
        take_switch(&choice, true);
}

void schedule_unlogged_wait(struct thread *self, const struct step *step)
{
    struct thread_record *record = record_of(self);
    record->site = site_with_aspect(step->site, ASPECT_BLOCK);
    record->operation = step->operation;
    record->object = step->object;
    record->spinning = false;
}

void schedule_note_write(void)
{
    state->still_turns = 0;
}

bool schedule_take_spin(struct thread *self)
{
    const bool spun = *has_spun(self);
    *has_spun(self) = false;
    return spun;
}

uint64_t schedule_still_turns(void)
{
    return state->still_turns;
}

void schedule_stall_begins(void)
{
    state->stalled += !*is_stalled(this_thread);
    *is_stalled(this_thread) = true;
    state->stall_work = work_done();
}

void schedule_stall_ends(void)
{
    end_stall(this_thread);
}

bool schedule_any_stalled(void)
{
    return state->stalled > 0;
}

bool schedule_count_spin(struct thread *self, uint64_t cost, uint32_t turns)
{
    record_of(self)->spinning = true;
    *has_spun(self) = true;
    const uint64_t still = state->still_turns += turns;
    if (still > LONG_SPIN || (still > SHORT_SPIN && state->stalled))
        cost = MILLISECOND;
    else if (still > SHORT_SPIN)
        cost *= SPIN_SPEEDUP;
    /* Many turns at once must not leap over one deadline to the next. */
    const uint64_t until_deadline = time_until(clock_next_deadline());
    clock_advance(self, cost + least(cost * (turns - 1), until_deadline));
    const uint32_t rounds = ++state->idle_turns / (world->runnable.length + 1);
    if (is_hold_waited_for(rounds))
        release_least_hold();
    else if (still > SHORT_SPIN && rounds > SHORT_SPIN && still % LONG_SPIN_SWITCH_TURNS != 0)
        return false;
    if (still % LOOK_AROUND_TURNS == 0)
        upcalls.all_spinning(carrier_of(self));
    if (world->has_carriers && !world->runnable.length)
        guests_admit_carriers(false);
    return world->runnable.length || (world->stranded.length && self->leave_carrier);
}

void schedule_controlled_spin(struct thread *self, uint64_t cost, uint32_t turns)
{
    if (schedule_count_spin(self, cost, turns))
        go_last(self);
}

void *picker_memory(void)
{
    return picker_bytes;
}

const struct thread_record *picker_threads(void)
{
    return shared->threads;
}

void picker_switch_to(uint32_t thread, struct intervention *choice)
{
    state->named_by_picker = thread;
    choice->action = ACTION_SWITCH;
    choice->value = shared->threads[thread].id;
}

uint32_t picker_first_runnable(void)
{
    return world->runnable.first - 1;
}

uint32_t picker_next_runnable(uint32_t thread)
{
    return all_threads[thread].links[LINK_QUEUE].next - 1;
}

uint64_t picker_step(void)
{
    return shared->totals.steps;
}
