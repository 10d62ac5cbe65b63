#include "scheduling.h"

#include "endings.h"
#include "runtime/core/access.h"
#include "runtime/core/choice.h"
#include "runtime/core/injection.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

enum {
    /* What runtime.Gosched takes, in time and in steps. */
    YIELD_NANOSECONDS = 150,
    YIELD_STEPS = 10,
    /* The runtime's own goroutines may yield in a loop while they wait for another thread. */
    OWN_TURNS_BETWEEN_LOOKS = 64,
    /* As in Go, the newest goroutine runs next, but a chain of them must not starve the rest. */
    MOST_IN_CHAIN = 16,
    /* Goroutines that no goroutine started, as a timer's, are numbered from here, so that they do
     * not shift the numbers of the others. */
    FIRST_ORPHAN = 1000
};

static struct {
    _Alignas(64) unsigned char token[GO_LARGEST_G];
    bool is_token_out;  /* in one of Go's queues, or with a thread that is about to use it */
    uint32_t available; /* goroutines that Go has handed over, and has not been given back */
    bool is_concurrent;
    uint32_t orphans;
    uint32_t own_turns;
    uint32_t chain;        /* turns in a row that have gone to the newest goroutine */
    struct thread *newest; /* until it has had a turn */
    struct thread *first;  /* the main goroutine */
} state;

bool scheduling_is_concurrent(void)
{
    return state.is_concurrent;
}

void scheduling_become_concurrent(void)
{
    if (state.is_concurrent)
        return;
    if (shared->plan.screening)
        run_finish(ENDING_REORDERABLE);
    state.is_concurrent = true;
    access_forget();
}

/* The runtime starts such a goroutine early, but it calls the program only once it is woken. */
static bool runs_finalizers(uintptr_t g)
{
    const uintptr_t start = GO_FIELD(uintptr_t, g, g_start) - go_bias;
    return edition_has(SINCE_GO_LIBRARY) && GO_FIELD(uintptr_t, g, g_pc) != start + go_bias &&
           (start == go_program->old_finalizers || start == go_program->finalizers ||
            start == go_program->cleanups);
}

static bool is_runtimes(uintptr_t g)
{
    const uintptr_t start = GO_FIELD(uintptr_t, g, g_start);
    return go_code_at(start) == GO_RUNTIME && start != go_bias + go_program->main &&
           !runs_finalizers(g);
}

void scheduling_finish_call(struct goroutine *goroutine)
{
    const struct step *call = &goroutine->call;
    if (goroutine->is_in_call && operation_effects(call->operation) & EFFECT_LOCK)
        schedule_log(goroutine->thread, call, ASPECT_AFTER);
    goroutine->is_in_call = false;
}

static site_key site_at(uintptr_t pc)
{
    return module_site(module_at(pc), pc);
}

static struct thread *parent_for(struct thread *self)
{
    return self->partner ? guest_of(self) : state.first ? state.first : self;
}

static struct goroutine *conceive(struct thread *self, uintptr_t g)
{
    run_begin(self);
    endings_note_start(self, GO_FIELD(uintptr_t, g, g_start));
    if (go_code_at(GO_FIELD(uintptr_t, g, g_go_statement) - 1) < GO_INNER)
        scheduling_become_concurrent();
    struct thread *parent = parent_for(self);
    const bool is_orphan = !self->partner && state.first;
    const uint32_t children = parent->children;
    parent->children = is_orphan ? FIRST_ORPHAN + state.orphans++ : children;
    struct goroutine *goroutine = goroutine_new(parent, g);
    parent->children = is_orphan ? children : parent->children;

    struct thread_record *record = record_of(goroutine->thread);
    const site_key statement = site_at(GO_FIELD(uintptr_t, g, g_go_statement) - 1);
    record->parent = is_orphan ? self->index : record->parent;
    record->go_statement = state.first ? statement : 0;
    goroutine->call =
        (struct step){site_at(GO_FIELD(uintptr_t, g, g_start)), OP_THREAD_START, record->id, 0};
    record->site = site_with_aspect(goroutine->call.site, ASPECT_WOKEN);
    record->operation = OP_THREAD_START;
    goroutine->is_parked = true;
    goroutine_put_down(goroutine);
    state.first = state.first ? state.first : goroutine->thread;
    if (self->partner)
        schedule_log(parent, &(struct step){statement, OP_THREAD_CREATE, record->id, 0},
                     ASPECT_AFTER);
    return goroutine;
}

static struct goroutine *put_down(struct thread *self, uintptr_t g)
{
    struct goroutine *goroutine = goroutine_of(self);
    goroutine->g = g ? g : goroutine->g;
    carrier_drop(self);
    goroutine_put_down(goroutine);
    endings_note_activity();
    return goroutine;
}

void scheduling_left(struct thread *self, uintptr_t g)
{
    if (self->partner)
        thread_move(put_down(self, g)->thread, THREAD_BLOCKED, NULL);
}

/* Go has a goroutine that can run. */
static void take_over(struct thread *self, uintptr_t g)
{
    struct goroutine *goroutine = goroutine_find(g);
    const bool is_new = !goroutine;
    goroutine = is_new ? conceive(self, g) : goroutine;
    struct thread *guest = goroutine->thread;
    guest->is_available = true;
    state.available++;
    if (goroutine->work) /* it left at a point, and is queued or held already */
        return;
    guest->woken_by = self->partner ? guest_of(self)->last_step : 0;
    if (goroutine->is_parked)
        record_of(guest)->site = site_with_aspect(goroutine->call.site, ASPECT_WOKEN);
    schedule_ready(guest);
    if (is_new && self->partner && state.chain < MOST_IN_CHAIN) {
        guest_put_next(guest, state.newest);
        state.newest = guest;
    }
}

void scheduling_enqueue(struct thread *self, struct go_frame *frame)
{
    uint64_t *g = go_frame_value(frame, 1), *is_next = go_frame_value(frame, 2);
    if (*g == (uintptr_t)state.token || (!goroutine_find(*g) && is_runtimes(*g)))
        return;
    take_over(self, *g);
    if (state.is_token_out) {
        go_frame_return(frame);
        return;
    }
    state.is_token_out = true;
    *g = (uintptr_t)state.token;
    *is_next = false;
}

static void call_go(struct thread *self, const struct go_frame *frame, uintptr_t function,
                    uint64_t values[3])
{
    runtime_leave(self);
    go_call(frame, function, values);
    runtime_enter();
}

static void pass_woken_point(void *argument)
{
    struct goroutine *goroutine = *(struct goroutine **)argument;
    struct step step = goroutine->call;
    step.extent = goroutine->thread->woken_by;
    schedule_point(goroutine->thread, &step, ASPECT_WOKEN);
}

/* Finishes the point at which it stopped. False if it is to wait on. */
static bool resume(struct thread *self, struct goroutine *goroutine)
{
    bool goes_on = true;
    carrier_take(self, goroutine->thread);
    access_resume();
    if (goroutine->work) {
        goes_on = goroutine_go_on(goroutine);
    } else if (goroutine->is_parked && scheduling_is_concurrent()) {
        struct cursor origin = goroutine_cursor(goroutine->g);
        origin.exact = goroutine->call.operation == OP_THREAD_START;
        goroutine->may_be_late = true;
        goes_on = goroutine_work(goroutine, &origin, true, pass_woken_point, &goroutine,
                                 sizeof(struct goroutine *));
    }
    goroutine->is_parked = false;
    carrier_drop(self);
    return goes_on;
}

/* For the thread that has the token. NULL if it is another thread's turn first, which has then had
 * it: Go may want this thread for something else by now. */
static struct goroutine *pick(struct thread *self)
{
    struct goroutine *goroutine = NULL;
    self->is_offering = true;
    do {
        struct thread *next = schedule_pick(self);
        goroutine = next->role == ROLE_GUEST ? goroutine_of(next) : NULL;
        if (!goroutine && next != self) {
            schedule_ready(self);
            turn_switch(self, next);
        }
    } while (goroutine && !resume(self, goroutine));
    self->is_offering = false;
    return goroutine;
}

void scheduling_find(struct thread *self, struct go_frame *frame)
{
    enum { FOUND, INHERITS_TIME, WANTS_HELP };
    uint64_t results[3] = {0};
    for (struct goroutine *picked = NULL; !picked;) {
        call_go(self, frame, frame->spill->resume, results);
        const uintptr_t g = results[FOUND];
        bool has_token = g == (uintptr_t)state.token;
        if (!has_token && !goroutine_find(g) && is_runtimes(g)) {
            if (++state.own_turns % OWN_TURNS_BETWEEN_LOOKS == 0)
                schedule_give_way(self, YIELD_NANOSECONDS);
            break;
        }
        if (!has_token) {
            take_over(self, g);
            has_token = !state.is_token_out;
            state.is_token_out = true;
        }
        if (!has_token)
            continue;
        picked = state.available ? pick(self) : NULL;
        if (picked) {
            state.chain = picked->thread == state.newest ? state.chain + 1 : 0;
            state.newest = picked->thread == state.newest ? NULL : state.newest;
            picked->thread->is_available = false;
            state.available--;
            results[FOUND] = picked->g;
            results[INHERITS_TIME] = false;
            results[WANTS_HELP] = state.available > 0;
            /* One that is locked to a thread gets there by way of that thread's waking. */
            world->awaits_carrier = GO_FIELD(uintptr_t, picked->g, g_locked_m) != 0;
        }
        state.is_token_out = state.available > 0;
        const uintptr_t p = GO_FIELD(uintptr_t, GO_FIELD(uintptr_t, frame->g, g_m), m_p);
        if (state.is_token_out)
            call_go(self, frame, go_bias + go_program->enqueue,
                    (uint64_t[3]){p, (uintptr_t)state.token, false});
    }
    for (unsigned i = 0; i < COUNT_OF(results); i++)
        *go_frame_value(frame, i) = results[i];
    go_frame_return(frame);
}

void scheduling_execute(struct thread *self, uintptr_t g)
{
    scheduling_left(self, 0);
    struct goroutine *goroutine = goroutine_find(g);
    if (!goroutine)
        return;
    goroutine_pick_up(goroutine);
    thread_move(goroutine->thread, THREAD_RUNNABLE, NULL);
    carrier_take(self, goroutine->thread);
    goroutine->is_parked = false;
    if (goroutine->resume)
        *(uintptr_t *)(GO_FIELD(uintptr_t, g, g_stack_high) - goroutine->slot_depth) =
            goroutine->resume;
    goroutine->resume = 0;
    if (goroutine->may_be_late)
        injection_woken(self, &goroutine->call);
    goroutine->may_be_late = false;
}

/* While it is stopped, the collector must see an address of Go's own there. */
void scheduling_preempt(struct thread *self, struct go_frame *frame, uintptr_t pc)
{
    struct goroutine *goroutine = put_down(self, frame->g);
    goroutine->resume = frame->spill->resume;
    goroutine->slot_depth =
        GO_FIELD(uintptr_t, frame->g, g_stack_high) - (uintptr_t)go_frame_preempt(frame, pc);
}

static void pass_last_point(void *argument)
{
    struct goroutine *goroutine = argument;
    schedule_last_point(goroutine->thread, &goroutine->call);
}

void scheduling_park(struct thread *self, uintptr_t g)
{
    struct goroutine *goroutine = goroutine_of(self);
    if (!goroutine)
        return;
    const struct cursor origin = goroutine_cursor(g);
    if (!goroutine->is_in_call)
        goroutine->call = (struct step){unwind_site(&(struct caller){origin.pc, origin.sp, 0}),
                                        OP_OTHER_WAIT, 0, 0};
    call_from(&origin, pass_last_point, goroutine);
    goroutine->is_parked = true;
    record_of(goroutine->thread)->site = site_with_aspect(goroutine->call.site, ASPECT_BLOCK);
    record_of(goroutine->thread)->operation = goroutine->call.operation;
    scheduling_left(self, g);
}

void scheduling_yield(struct thread *self)
{
    struct thread *guest = guest_of(self);
    if (guest == self)
        return;
    schedule_charge(guest, YIELD_STEPS);
    schedule_count_spin(guest, YIELD_NANOSECONDS, 1);
}

/* Go's global queue would hide it for long, so it takes the way that leads to the local one. */
void scheduling_requeue(struct thread *self, struct go_frame *frame)
{
    const uintptr_t g = *go_frame_value(frame, 0);
    if (self->partner && GO_FIELD(bool, g, g_preempt))
        world->awaits_carrier = true;
    scheduling_left(self, g);
    const struct goroutine *goroutine = goroutine_find(g);
    if (goroutine)
        frame->spill->resume =
            go_bias + (goroutine->has_exited ? go_program->park : go_program->yield);
}

void scheduling_end(struct thread *self)
{
    struct goroutine *goroutine = goroutine_of(self);
    if (!goroutine)
        return;
    scheduling_finish_call(goroutine);
    goroutine->call = (struct step){site_at(GO_FIELD(uintptr_t, goroutine->g, g_start) + 1),
                                    OP_THREAD_EXIT, record_of(goroutine->thread)->id, 0};
    pass_last_point(goroutine);
    carrier_drop(self);
    goroutine_end(goroutine);
    endings_note_activity();
}
