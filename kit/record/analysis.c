/* Finds the conflicts of conflict.h, and grades them with two clocks for each thread. `synced`
 * follows all synchronisation. `woken` follows only starts, joins and wakeups, and is for
 * operations under one lock, which that lock would otherwise always put in order. */
#include "analysis.h"

#include "collection.h"
#include "conflict.h"
#include "ledger.h"
#include "lock_cycles.h"

enum {
    /* Only a sleep moves the clock this far at once, or a read in a loop that waits for it. */
    IDLE_NANOSECONDS = 15000
};

struct timeline {
    struct vector_clock woken;
    struct vector_clock synced;
    uint32_t call;    /* position of the point before the current call */
    bool is_delayed;  /* it stopped at an action, from where it may go on with no wakeup */
    bool has_sibling; /* its process has had other threads */
    uint32_t lock_count;
    struct lock_held locks[MAX_LOCKS];
    struct lock_held atomic; /* its latest; the position is 0 before the first */
    uint64_t edge;           /* its latest feature of one edge */
};

struct analyser {
    struct nestings nestings;
    struct analysis analysis;
    const struct run_result *result;
    uint64_t first_step;
    uint32_t position;
    uint64_t time;      /* of the event before */
    uint32_t last_idle; /* position of the first event since all threads last waited for time */
    GArray *threads;    /* of struct timeline */
    struct lineage *lineage;
    struct ledger *ledger;
    conflict_listener *listener;
    void *context;
    struct collection collection;
};

struct analyser *analyser_new(void)
{
    struct analyser *analyser = g_new(struct analyser, 1); /* `start` clears what a run uses */
    analyser->listener = NULL;
    analyser->threads = g_array_new(FALSE, TRUE, sizeof(struct timeline));
    analyser->lineage = lineage_new();
    analyser->ledger = ledger_new();
    return analyser;
}

void analyser_free(struct analyser *analyser)
{
    g_array_unref(analyser->threads);
    lineage_free(analyser->lineage);
    ledger_free(analyser->ledger);
    g_free(analyser);
}

void analyser_listen(struct analyser *analyser, conflict_listener *listener, void *context)
{
    analyser->listener = listener;
    analyser->context = context;
}

static struct timeline *state_of(struct analyser *analyser, uint32_t thread)
{
    return &g_array_index(analyser->threads, struct timeline, thread);
}

static struct timeline *state_by_id(struct analyser *analyser, uint64_t id)
{
    const uint32_t thread = lineage_thread(analyser->lineage, id);
    return thread == INDEX_NONE ? NULL : state_of(analyser, thread);
}

static uint64_t step_at(const struct analyser *analyser, uint32_t position)
{
    return analyser->first_step + position - 1;
}

static const struct event *event_at(const struct analyser *analyser, uint32_t position)
{
    return run_event(analyser->result, step_at(analyser, position));
}

static uint32_t stop_for(const struct analyser *analyser, uint32_t position)
{
    const uint64_t step = step_at(analyser, position);
    return position - (uint32_t)(step - run_stop_for(analyser->result, step));
}

/* Rust's mutex, like many, is built from atomics and makes no call. It shows as two accesses to
 * other memory, in an order that synchronisation fixed, each after an atomic on one word. */
static bool share_atomic_lock(struct analyser *analyser, const struct object *object,
                              const struct access *earlier, const struct access *later)
{
    return earlier->atomic.position && later->atomic.position > earlier->position &&
           earlier->atomic.lock == later->atomic.lock && earlier->atomic.lock != object->number &&
           clock_knows(&state_of(analyser, later->thread)->synced, earlier->thread, earlier->done);
}

/* `lock` is what common_lock gave. `start` is where their common lock was taken, or 0. */
static enum conflict_grade grade_of(struct analyser *analyser, const struct object *object,
                                    const struct access *earlier, const struct access *later,
                                    uint32_t lock, uint32_t start)
{
    const struct timeline *state = state_of(analyser, later->thread);
    const bool locked = start != 0;
    /* A wakeup from anywhere in the critical section would be held back with it. */
    if (locked ? clock_knows(&state->woken, earlier->thread, start)
               : clock_knows(&state->synced, earlier->thread, earlier->done))
        return GRADE_ORDERED;
    /* A thread that stops with a lock of its own in hand may close a cycle. */
    if (earlier->writes == later->writes)
        return lock > 0 ? GRADE_DATA : GRADE_RACE;
    const struct visit *visits = analyser->result->visits;
    const bool synchronises = object->released || visits[later->visit].operation == OP_ATOMIC;
    const bool is_memory = operation_effects(visits[earlier->visit].operation) & EFFECT_INSTRUCTION;
    return is_memory && !locked && !synchronises ? GRADE_BARE : GRADE_DATA;
}

static void find_conflicts(struct analyser *analyser, struct object *object,
                           const struct access *later)
{
    const struct visit *visits = analyser->result->visits;
    for (uint32_t i = 0; i < object->access_count; i++) {
        const struct access *earlier = &object->accesses[i];
        if (earlier->thread == later->thread || !(earlier->writes || later->writes) ||
            !(earlier->bytes & later->bytes) ||
            lineage_orders(analyser->lineage, earlier->thread, step_at(analyser, earlier->done),
                           later->thread, step_at(analyser, later->done)))
            continue;
        object->shared = true;
        site_set_add(&analyser->analysis.shared, visits[earlier->visit].site);
        site_set_add(&analyser->analysis.shared, visits[later->visit].site);
        const uint32_t lock = common_lock(earlier, later);
        const enum guard guard = lock < earlier->lock_count ? GUARD_CALLS
                                 : share_atomic_lock(analyser, object, earlier, later)
                                     ? GUARD_ATOMICS
                                     : GUARD_NONE;
        const uint32_t start = guard == GUARD_CALLS     ? earlier->locks[lock].position
                               : guard == GUARD_ATOMICS ? earlier->atomic.position
                                                        : 0;
        const uint32_t hold = stop_for(analyser, start ? start : earlier->position);
        const struct pair pair = {
            hold, later->position, guard, hold < analyser->last_idle, !earlier->writes, false};
        const enum conflict_grade grade =
            MAX(grade_of(analyser, object, earlier, later, lock, start),
                pair.timed ? GRADE_TIMED : GRADE_BARE);
        collect_conflict(&analyser->collection, visits[earlier->visit].site,
                         visits[later->visit].site, grade, pair);
        if (analyser->listener)
            analyser->listener(analyser->context,
                               &(struct conflict_steps){step_at(analyser, pair.hold),
                                                        step_at(analyser, earlier->position),
                                                        step_at(analyser, later->position), grade});
    }
}

/* The access takes the place of its thread's last one at the same site. If there is none and the
 * list is full, it takes that of another thread's at the site, or else of the oldest. */
static void remember(struct analyser *analyser, struct object *object, const struct access *access)
{
    const struct visit *visits = analyser->result->visits;
    uint32_t victim = 0;
    while (victim < object->access_count && object->accesses[victim].visit != access->visit)
        victim++;
    if (victim == MAX_ACCESSES) {
        victim = 0;
        while (victim < MAX_ACCESSES &&
               visits[object->accesses[victim].visit].site != visits[access->visit].site)
            victim++;
        victim %= MAX_ACCESSES;
    }
    if (victim == object->access_count)
        object->access_count++;
    for (; victim + 1 < object->access_count; victim++)
        object->accesses[victim] = object->accesses[victim + 1];
    object->accesses[victim] = *access;
}

static void note_behaviour(struct analyser *analyser, struct object *object,
                           const struct access *access, const struct event *event)
{
    struct timeline *state = state_of(analyser, access->thread);
    const site_key site = analyser->result->visits[access->visit].site;
    const uint64_t place =
        hash_mix(hash_mix(site, event->occurrence), analyser->result->threads[access->thread].id);
    const bool foreign = object->writer && object->writer_thread != access->thread;
    if (foreign)
        analyser->analysis.ordering += hash_mix(place, object->writer);
    if (foreign || object->shared) {
        const uint64_t step = step_at(analyser, analyser->position);
        const uint64_t edge = hash_mix(hash_mix(foreign, site), object->writer_site);
        collect_feature(&analyser->collection, edge, step);
        collect_feature(&analyser->collection, hash_mix(edge, state->edge), step);
        state->edge = edge;
    }
    if (access->writes) {
        object->writer = place;
        object->writer_site = site;
        object->writer_thread = access->thread;
    }
}

static void release(struct object *object, const struct timeline *state)
{
    if (object->released)
        clock_join(&object->clock, &state->synced);
    else
        object->clock = state->synced;
    object->released = true;
}

static void describe_access(struct analyser *analyser, const struct event *event, bool writes,
                            struct access *access)
{
    access->visit = event->visit;
    access->thread = analyser->result->visits[event->visit].thread;
    access->position = access->done = analyser->position;
    access->bytes = UINT8_MAX;
    access->writes = writes;
    const struct timeline *state = state_of(analyser, access->thread);
    access->lock_count = (uint8_t)state->lock_count;
    memcpy(access->locks, state->locks, sizeof access->locks);
    access->atomic = state->atomic;
}

/* A plain load counts as an acquire, since that is what an atomic load compiles to. */
static void touch(struct analyser *analyser, struct object *object, const struct access *access,
                  const struct event *event, uint32_t effects)
{
    struct timeline *state = state_of(analyser, access->thread);
    find_conflicts(analyser, object, access);
    remember(analyser, object, access);
    note_behaviour(analyser, object, access, event);
    if (object->released && effects & (EFFECT_ACQUIRE | EFFECT_READ))
        clock_join(&state->synced, &object->clock);
    if (effects & EFFECT_RELEASE)
        release(object, state);
    if (analyser->result->visits[access->visit].operation == OP_ATOMIC)
        state->atomic = (struct lock_held){object->number, access->position};
}

static struct object *object_at(struct analyser *analyser, uint32_t thread, uint64_t address)
{
    return ledger_get(analyser->ledger,
                      address_in_run(analyser->result, thread, address) / WORD_BYTES);
}

static void drop_lock(struct analyser *analyser, uint32_t thread, uint64_t address)
{
    struct timeline *state = state_of(analyser, thread);
    struct object *object = object_at(analyser, thread, address);
    release(object, state);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < state->lock_count; i++)
        if (state->locks[i].lock != object->number)
            state->locks[kept++] = state->locks[i];
    state->lock_count = kept;
}

/* Two threads that take two locks in opposite orders are as good a lead as there is. The stagger
 * picker finds those by stopping at every second lock, but it cannot stop at a passing action. */
static void collect_cycles(struct analyser *analyser, const struct access *later, uint32_t lock)
{
    const struct visit *visits = analyser->result->visits;
    const struct access *opposites[MAX_NESTINGS];
    const uint32_t count = nestings_opposite(&analyser->nestings, later, lock, opposites);
    for (uint32_t i = 0; i < count; i++) {
        const struct access *earlier = opposites[i];
        const uint32_t hold = stop_for(analyser, earlier->position);
        collect_conflict(&analyser->collection, visits[earlier->visit].site,
                         visits[later->visit].site, GRADE_BARE,
                         (struct pair){.closes_cycle = true,
                                       .hold = hold,
                                       .until = later->position,
                                       .timed = hold < analyser->last_idle});
    }
    nestings_add(&analyser->nestings, later, lock);
}

/* Called at the end of the call, as only then is the order of owners known. */
static void take_lock(struct analyser *analyser, const struct event *event, uint64_t address,
                      uint32_t effects)
{
    struct access access;
    describe_access(analyser, event, effects & EFFECT_WRITE, &access);
    struct timeline *state = state_of(analyser, access.thread);
    struct object *object = object_at(analyser, access.thread, address);
    if (!state->call || !address) /* the log starts inside the call, or a try failed */
        return;
    access.position = state->call;
    touch(analyser, object, &access, event, effects);
    if (access.lock_count && site_is_passing(analyser->result->visits[event->visit].site))
        collect_cycles(analyser, &access, object->number);
    for (uint32_t i = 0; i < state->lock_count; i++)
        if (state->locks[i].lock == object->number)
            return;
    if (state->lock_count < MAX_LOCKS)
        state->locks[state->lock_count++] = (struct lock_held){object->number, state->call};
}

static void free_block(struct analyser *analyser, const struct event *event, struct footprint block)
{
    struct access access;
    describe_access(analyser, event, true, &access);
    for (uint64_t word = 0; word < footprint_words(block, MAX_FREED_WORDS); word++) {
        struct object *object = ledger_find(analyser->ledger, block.start / WORD_BYTES + word);
        if (!object)
            continue;
        find_conflicts(analyser, object, &access);
        object->access_count = 0;
    }
}

/* The first word stands for the whole access in the features and the clocks. */
static void touch_words(struct analyser *analyser, const struct event *event,
                        struct footprint footprint, uint32_t effects)
{
    const uint64_t first = footprint.start / WORD_BYTES;
    struct access access;
    describe_access(analyser, event, footprint.writes, &access);
    access.bytes = footprint_bytes(footprint, 0);
    touch(analyser, ledger_get(analyser->ledger, first), &access, event, effects);
    for (uint64_t word = 1; word < footprint_words(footprint, MAX_ACCESS_WORDS); word++) {
        struct object *object = ledger_get(analyser->ledger, first + word);
        access.bytes = footprint_bytes(footprint, word);
        find_conflicts(analyser, object, &access);
        remember(analyser, object, &access);
    }
}

static void begin_operation(struct analyser *analyser, const struct event *event,
                            const struct visit *visit)
{
    struct timeline *state = state_of(analyser, visit->thread);
    const uint32_t operation = visit->operation;
    const struct footprint footprint = footprint_in_run(analyser->result, event);
    const uint32_t effects = operation_effects(operation);
    state->call = analyser->position;
    if (operation_is_plain(operation))
        site_set_add(&analyser->analysis.logged, visit->site);
    if (effects & EFFECT_LOCK) {
        if (effects & EFFECT_RELEASE)
            drop_lock(analyser, visit->thread, event->object);
    } else if (operation == OP_FREE) {
        free_block(analyser, event, footprint);
    } else if (footprint.size) {
        touch_words(analyser, event, footprint, effects | (footprint.writes ? 0 : EFFECT_READ));
        if (operation == OP_COND_WAIT)
            drop_lock(analyser, visit->thread, event->extent);
    } else if (operation == OP_PROCESS_EXIT && visit->contested) {
        /* The exit of a child with one thread cuts nobody short. */
        const bool ends_others =
            state->has_sibling || analyser->result->threads[visit->thread].process == 0;
        collect_conflict(&analyser->collection, visit->site, SITE_NONE,
                         ends_others ? GRADE_DATA : GRADE_RACE,
                         (struct pair){.hold = analyser->position});
    }
}

static void inherit(struct timeline *heir, const struct timeline *from)
{
    if (!heir || !from || heir == from)
        return;
    clock_join(&heir->woken, &from->woken);
    clock_join(&heir->synced, &from->synced);
}

/* An instruction such as `incl (%rdi)` has a second point, between its read and its write. It is
 * remembered as a read, so that another thread's write that follows conflicts with that point. */
static void split_update(struct analyser *analyser, const struct event *event)
{
    struct access read;
    describe_access(analyser, event, false, &read);
    remember(analyser, object_at(analyser, read.thread, event->object), &read);
}

static void end_operation(struct analyser *analyser, const struct event *event,
                          const struct visit *visit)
{
    struct timeline *state = state_of(analyser, visit->thread);
    const uint32_t effects = operation_effects(visit->operation);
    if (effects & EFFECT_LOCK && effects & EFFECT_ACQUIRE)
        take_lock(analyser, event, event->object, effects);
    else if (visit->operation == OP_COND_WAIT)
        take_lock(analyser, event, event->extent, EFFECTS_TAKE);
    else if (visit->operation == OP_STORE)
        split_update(analyser, event);
    else if (visit->operation == OP_JOIN)
        inherit(state, state_by_id(analyser, event->object));
    else if (visit->operation == OP_THREAD_CREATE || visit->operation == OP_FORK)
        inherit(state_by_id(analyser, event->object), state);
}

/* The waker's clock has moved on since the wakeup at `position`, so its own slot is set back. */
static void join_waker(struct vector_clock *clock, struct vector_clock waker, uint32_t thread,
                       uint64_t position)
{
    waker.known[clock_slot(thread)] = (int32_t)position;
    clock_join(clock, &waker);
}

static void resume(struct analyser *analyser, const struct event *event, const struct visit *visit)
{
    struct timeline *state = state_of(analyser, visit->thread);
    const uint32_t parent = analyser->result->threads[visit->thread].parent;
    /* A child may start before its parent has left the call, and so before that call's event. */
    if (visit->operation == OP_THREAD_START && parent != INDEX_NONE && state->woken.known[0] == 0)
        inherit(state, state_of(analyser, parent));
    /* A thread that wakes on a condition has yet to take the mutex again. */
    if (visit->operation == OP_COND_WAIT)
        state->call = analyser->position;
    const uint64_t waker = event->extent - analyser->first_step;
    const struct event *wake =
        waker > 0 && waker < analyser->position ? event_at(analyser, (uint32_t)waker) : NULL;
    if (!wake)
        return;
    const uint32_t thread = analyser->result->visits[wake->visit].thread;
    join_waker(&state->synced, state_of(analyser, thread)->synced, thread, waker);
    if (!(operation_effects(analyser->result->visits[wake->visit].operation) & EFFECT_LOCK))
        join_waker(&state->woken, state_of(analyser, thread)->woken, thread, waker);
}

static void read_event(struct analyser *analyser, const struct event *event)
{
    const struct visit *visit = &analyser->result->visits[event->visit];
    struct timeline *state = state_of(analyser, visit->thread);
    const uint32_t aspect = site_aspect(visit->site);
    if (event->time - analyser->time >= IDLE_NANOSECONDS &&
        (aspect == ASPECT_WOKEN || visit->operation == OP_CLOCK || state->is_delayed))
        analyser->last_idle = analyser->position;
    state->is_delayed = aspect == ASPECT_BLOCK && site_is_action(visit->site);
    analyser->time = event->time;
    if (aspect == ASPECT_WOKEN)
        resume(analyser, event, visit);
    const uint32_t slot = clock_slot(visit->thread);
    state->woken.known[slot] = state->synced.known[slot] = (int32_t)analyser->position;
    if (aspect == ASPECT_BEFORE)
        begin_operation(analyser, event, visit);
    else if (aspect == ASPECT_AFTER)
        end_operation(analyser, event, visit);
}

static void start(struct analyser *analyser, const struct run_result *result)
{
    analyser->result = result;
    nestings_clear(&analyser->nestings);
    analyser->time = analyser->last_idle = 0;
    analyser->first_step = run_first_step(result);
    analyser->analysis = (struct analysis){0};
    collection_clear(&analyser->collection);
    ledger_clear(analyser->ledger);
    g_array_set_size(g_array_set_size(analyser->threads, 0), result->totals.threads);
    lineage_read(analyser->lineage, result);
    for (uint32_t i = 0; result->totals.processes > 1 && i < result->totals.threads; i++) {
        const uint32_t parent = result->threads[i].parent;
        if (parent != INDEX_NONE && result->threads[parent].process == result->threads[i].process)
            state_of(analyser, i)->has_sibling = state_of(analyser, parent)->has_sibling = true;
    }
}

const struct analysis *analyse(struct analyser *analyser, const struct run_result *result)
{
    start(analyser, result);
    const uint64_t length = result->totals.steps - analyser->first_step;
    for (analyser->position = 1; analyser->position <= length; analyser->position++) {
        const struct event *event = event_at(analyser, analyser->position);
        if (event)
            read_event(analyser, event);
    }
    collection_finish(&analyser->collection, result, &analyser->analysis);
    return &analyser->analysis;
}
