#include "log_events.h"

#include "finding/events.h"
#include "runner/runner.h"

enum {
    LAST_EVENTS = 100000,
    EVENTS_AROUND = 1000,
    INTERVENTIONS_WITH_EVENTS = 16,
    LAST_READS = 64,
    /* A longer run keeps an access to one thread's own memory only near an intervention or the end.
     * A failing program may do much such work, as when it prints its own backtrace. */
    STEPS_KEPT_WHOLE = 10000,
    /* Enough to show which functions wrap the allocator. */
    HEAP_CHANGES_NOTED = 2000
};

#define SEVERAL_THREADS GUINT_TO_POINTER(UINT32_MAX)

struct reader {
    struct finding *finding;
    struct evidence *evidence;
    struct objects *objects;
    const struct run_result *result;
    GHashTable *sources; /* the steps of the writes that the failing thread last read */
    GHashTable
        *users; /* from a word to the one thread, plus 1, that touches it; or SEVERAL_THREADS */
    GHashTable *interpreters; /* the processes that run a script */
    GHashTable *armed;        /* the modules that have instructions for points */
};

static const struct visit *visit_at(const struct run_result *result, uint64_t step)
{
    const struct event *event = run_event(result, step);
    return event ? &result->visits[event->visit] : NULL;
}

static void find_sources(const struct reader *reader)
{
    const struct run_result *result = reader->result;
    g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
    unsigned reads = 0;
    for (uint64_t step = result->totals.steps;
         result->totals.steps > LAST_EVENTS && step-- > run_first_step(result);) {
        const struct visit *visit = visit_at(result, step);
        if (!visit || !(operation_effects(visit->operation) & EFFECT_INSTRUCTION) ||
            site_aspect(visit->site) != ASPECT_BEFORE)
            continue;
        void *address = (void *)run_event(result, step)->object;
        if (visit->operation != OP_LOAD && g_hash_table_remove(wanted, address))
            g_hash_table_add(reader->sources, (void *)step);
        if (visit->operation != OP_STORE && visit->thread == result->totals.culprit &&
            reads++ < LAST_READS)
            g_hash_table_add(wanted, address);
    }
}

static bool is_near(uint64_t step, uint64_t centre)
{
    return (step > centre ? step - centre : centre - step) < EVENTS_AROUND;
}

static bool is_central(const struct reader *reader, uint64_t step)
{
    const struct run_result *result = reader->result;
    const uint32_t count = result->totals.fired;
    if (result->totals.steps <= STEPS_KEPT_WHOLE || is_near(step, result->totals.steps))
        return true;
    for (uint32_t i = count - MIN(count, INTERVENTIONS_WITH_EVENTS); i < count; i++)
        if (is_near(step, result->fired[i].step) || is_near(step, result->fired[i].end_step))
            return true;
    return g_hash_table_contains(reader->sources, (void *)step);
}

static bool is_worth_keeping(const struct reader *reader, uint64_t step)
{
    return step + LAST_EVENTS >= reader->result->totals.steps || is_central(reader, step);
}

static void find_users(const struct reader *reader)
{
    const struct run_result *result = reader->result;
    for (uint64_t step = run_first_step(result);
         result->totals.steps > STEPS_KEPT_WHOLE && step < result->totals.steps; step++) {
        const struct visit *visit = is_worth_keeping(reader, step) ? visit_at(result, step) : NULL;
        if (!visit || object_kind_of(visit->operation) != OBJECT_MEMORY)
            continue;
        void *word = (void *)(run_event(result, step)->object / WORD_BYTES);
        void *user = GUINT_TO_POINTER(visit->thread + 1);
        const void *known = g_hash_table_lookup(reader->users, word);
        if (known != user && known != SEVERAL_THREADS)
            g_hash_table_insert(reader->users, word, known ? SEVERAL_THREADS : user);
    }
}

static bool is_private(const struct reader *reader, uint32_t operation, uint64_t address)
{
    return (operation_is_plain(operation) || operation == OP_ATOMIC) &&
           g_hash_table_lookup(reader->users, (void *)(address / WORD_BYTES)) != SEVERAL_THREADS;
}

/* Its location is still that of its site alone. */
static void add_event(const struct reader *reader, const struct run_result *log, uint64_t step,
                      uint32_t operation)
{
    const struct event *event = run_event(log, step);
    const struct visit *visit = &reader->result->visits[event->visit];
    const uint32_t process = reader->result->threads[visit->thread].process;
    const uint32_t aspect = MIN(site_aspect(visit->site), ASPECT_INJECTOR);
    const bool sized = operation_effects(operation) & EFFECT_INSTRUCTION || operation == OP_FREE;
    const bool in_memory = object_kind_of(operation) == OBJECT_MEMORY;
    struct event_facts facts = {
        happening_at(log, step),
        in_memory ? blocks_find(reader->evidence->blocks, process, event->object, step) : NULL};
    if (block_is_free(facts.block, step) &&
        loaded_module_at(reader->result, process, event->object))
        facts.block = NULL;
    if (!is_central(reader, step) && is_private(reader, operation, event->object) &&
        !block_is_free(facts.block, step))
        return;
    const bool is_action = site_is_action(visit->site);
    const bool in_interpreter =
        !is_action && g_hash_table_contains(reader->interpreters, GUINT_TO_POINTER(process)) &&
        !g_hash_table_contains(reader->armed, GUINT_TO_POINTER(site_module(visit->site)));
    /* A script's dead object leaves its address to another, so each name is taken for its own. */
    const uint32_t name = (operation == OP_MAY_READ || operation == OP_MAY_WRITE) &&
                                  log == reader->result && log->details
                              ? log->details->events[step & (log->log_capacity - 1)].name
                              : NO_TEXT;
    struct finding_event entry = {
        .step = step,
        .time = event->time,
        .waker = aspect == ASPECT_WOKEN && event->extent <= step ? event->extent - 1 : STEP_NONE,
        .thread = visit->thread,
        .location = locate_site(reader->evidence->locator, visit->site),
        .object = objects_add(reader->objects, visit->thread, operation, event->object,
                              sized ? event->extent + name : 0, facts.block),
        .occurrence = event->occurrence,
        .operation = (uint16_t)operation,
        .aspect = (uint16_t)aspect,
        .is_internal = in_interpreter && in_memory,
        .footprint = footprint_of(operation, event->object, event->extent)};
    if (log == reader->result && log->details)
        entry.detail = log->details->events[step & (log->log_capacity - 1)];
    if (entry.detail.name != NO_TEXT && entry.object != INDEX_NONE)
        objects_give_name(reader->objects, entry.object,
                          callers_text(reader->evidence->callers, entry.detail.name));
    if (!in_interpreter && !is_action &&
        callers_is_script(reader->evidence->callers, entry.detail.path))
        entry.detail.path = NO_PATH;
    g_array_append_val(reader->finding->events, entry);
    g_array_append_val(reader->evidence->facts, facts);
    if (operation == OP_CLOSE && aspect == ASPECT_AFTER)
        objects_close(reader->objects, visit->thread, event->object);
    if (operation == OP_EXEC)
        blocks_forget(reader->evidence->blocks, process, step);
}

/* A condition wait can block twice at its one site: for the signal, and then for its mutex. */
static void add_events(const struct reader *reader, const struct run_result *log, uint64_t end)
{
    const struct run_result *result = reader->result;
    struct event *calls = g_new0(struct event, result->totals.threads + 1);
    bool *in_action = g_new0(bool, result->totals.threads + 1);
    GArray *events = reader->finding->events;
    for (uint64_t step = run_first_step(log); step < MIN(end, log->totals.steps); step++) {
        const struct event *event = is_worth_keeping(reader, step) ? run_event(log, step) : NULL;
        const struct visit *visit =
            event && event->visit < result->totals.visits ? &result->visits[event->visit] : NULL;
        if (!visit || visit->site != log->visits[event->visit].site || visit->site == SITE_NONE ||
            visit->operation >= OPERATION_COUNT)
            continue;
        struct event *call = &calls[visit->thread];
        const struct visit *called = &result->visits[call->visit];
        if (site_aspect(visit->site) == ASPECT_BEFORE)
            *call = *event;
        const bool waits = called->operation == OP_COND_WAIT &&
                           site_aspect(visit->site) != ASPECT_BEFORE &&
                           site_with_aspect(visit->site, ASPECT_BEFORE) == called->site;
        add_event(reader, log, step,
                  !waits                          ? visit->operation
                  : event->object == call->extent ? OP_MUTEX_LOCK
                                                  : OP_COND_WAIT);
        /* An interpreter may wait for its own locks by way of a descriptor. */
        if (site_is_action(visit->site))
            in_action[visit->thread] = site_aspect(visit->site) != ASPECT_AFTER &&
                                       visit->operation != OP_ATOMIC &&
                                       (operation_effects(visit->operation) & EFFECT_ACQUIRE ||
                                        visit->operation == OP_SLEEP);
        else if (in_action[visit->thread] &&
                 object_kind_of(visit->operation) == OBJECT_DESCRIPTOR && events->len &&
                 FINDING_ITEM(events, event, events->len - 1)->step == step)
            FINDING_ITEM(events, event, events->len - 1)->is_internal = true;
    }
    g_free(in_action);
    g_free(calls);
}

/* The log of a long run, such as a livelock, has lost the events around its interventions. The same
 * run, cut short soon after the last of them, has them. */
static void add_early_events(const struct reader *reader, const struct target *target)
{
    const struct run_result *result = reader->result;
    const uint32_t count = result->totals.fired;
    const uint64_t first_kept = run_first_step(result);
    if (count == 0 || result->log_capacity < MAX_EVENTS || target->free_mode ||
        result->fired[count - 1].step >= first_kept)
        return;
    const double effort_a_step = (double)result->totals.effort / (double)result->totals.steps;
    g_autoptr(GArray) schedule = run_schedule(result);
    const struct run_plan plan = {
        .interventions = (const void *)schedule->data,
        .count = schedule->len,
        .arming = result->arming,
        .log_capacity = MAX_EVENTS,
        .fresh = true,
        .step_limit =
            (uint64_t)(effort_a_step * ((double)result->fired[count - 1].step + MAX_EVENTS / 2.0))};
    struct runner *runner = runner_new(target, 0, NULL);
    const struct run_result *early = runner ? runner_run(runner, &plan, NULL) : NULL;
    if (early && early->totals.fired == count &&
        early->fired[count - 1].step == result->fired[count - 1].step)
        add_events(reader, early, first_kept);
    if (runner)
        runner_free(runner);
}

/* An extension counts references and keeps its books whatever the script does. That is noise
 * unless the run crashes, a thread is stopped there, or no stop says where to look. */
static bool extensions_matter(const struct run_result *result)
{
    for (uint32_t i = 0; i < result->totals.fired; i++) {
        const struct visit *visit = &result->visits[result->fired[i].visit];
        if (!site_is_in_script(visit->site) && !site_is_action(visit->site) &&
            operation_effects(visit->operation) & (EFFECT_INSTRUCTION | EFFECT_LOCK))
            return true;
    }
    return result->totals.fired == 0 || result->failure.kind == FAILURE_SIGNAL ||
           result->failure.kind == FAILURE_SANITIZER;
}

static void find_interpreters(const struct reader *reader)
{
    const struct run_result *result = reader->result;
    const struct script *script = reader->evidence->script;
    for (guint i = 0; i < script->count; i++)
        g_hash_table_add(reader->interpreters,
                         GUINT_TO_POINTER(result->threads[script->acts[i].thread].process));
    /* A run without details has no script, but its choices at a script's lines are in no module. */
    for (const struct visit *visit = result->visits; visit < result->visits + result->totals.visits;
         visit++)
        if (site_is_in_script(visit->site))
            g_hash_table_add(reader->interpreters,
                             GUINT_TO_POINTER(result->threads[visit->thread].process));
    reader->evidence->has_interpreter = g_hash_table_size(reader->interpreters) > 0;
    for (uint32_t i = 0, count = extensions_matter(result) ? result->totals.visits : 0; i < count;
         i++)
        if (result->visits[i].operation == OP_LOAD || result->visits[i].operation == OP_STORE)
            g_hash_table_add(reader->armed, GUINT_TO_POINTER(site_module(result->visits[i].site)));
}

static void locate_past_wrappers(const struct reader *reader)
{
    struct callers *callers = reader->evidence->callers;
    const GArray *changes = blocks_changes(reader->evidence->blocks);
    for (guint i = 0; i < MIN(changes->len, HEAP_CHANGES_NOTED); i++) {
        const struct heap_change *change = &g_array_index(changes, struct heap_change, i);
        callers_note(callers, change->path, change->size ? OP_ALLOCATE : OP_FREE, change->address);
    }
    FINDING_EACH (event, event, reader->finding->events)
        if (event_is_operation(event))
            callers_note(callers, event->detail.path, event->operation, event->footprint.start);
    FINDING_EACH (event, event, reader->finding->events)
        event->location =
            callers_locate(callers, event->location, event->detail.path, event->operation);
}

void log_events_add(struct finding *finding, struct evidence *evidence, struct objects *objects,
                    const struct target *target, const struct run_result *result)
{
    g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) users = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) interpreters = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) armed = g_hash_table_new(NULL, NULL);
    const struct reader reader = {finding, evidence, objects,      result,
                                  sources, users,    interpreters, armed};
    find_sources(&reader);
    find_users(&reader);
    find_interpreters(&reader);
    add_early_events(&reader, target);
    add_events(&reader, result, result->totals.steps);
    locate_past_wrappers(&reader);
}
