/* Turns the record of a failed run into a finding. */
#include "from_run.h"
#include "code/locator.h"
#include "code/script.h"
#include "code/source.h"
#include "code/symbols.h"
#include "finding/environment.h"
#include "finding/events.h"
#include "finding/finding.h"
#include "finding/schema.h"
#include "finding/words.h"
#include "futex_locks.h"
#include "goroutines.h"
#include "inner_blocks.h"
#include "lock_holders.h"
#include "log_events.h"
#include "objects.h"
#include "sanitizer.h"
#include "sites/sites.h"
#include "tell/explain.h"
#include "thread_names.h"

enum { MOST_OUTPUT = 1 << 20 };

struct builder {
    struct finding *finding;
    const struct target *target;
    const struct run_result *result;
    const struct finding_origin *origin;
    struct locator *locator;
    struct objects *objects;
    struct evidence *evidence;
};

static GString *redacted(const struct builder *builder, const void *data, size_t size)
{
    GString *text = g_string_new_len(data, (gssize)size);
    g_auto(GStrv) environment = environment_with_typed(builder->target);
    environment_redact(text, environment, builder->origin->keep_env);
    return text;
}

static void add_modules(const struct builder *builder)
{
    const struct run_result *result = builder->result;
    for (uint32_t i = 0; i < result->totals.loaded_modules; i++)
        locate_module(builder->locator, result->loaded_modules[i].module);
    if (!result->arming)
        return;
    builder->finding->site_filters = g_strdupv((GStrv)arming_filters(result->arming));
    for (uint32_t id = 1; module_get(id); id++) {
        const uint64_t *addresses;
        size_t count;
        if (!module_get(id)->seen || !arming_get(result->arming, id, &addresses, &count))
            continue;
        const uint32_t index = locate_module(builder->locator, id);
        struct finding_module *module = FINDING_ITEM(builder->finding->modules, module, index);
        module->listed = true;
        g_array_append_vals(module->armed, addresses, (guint)count);
    }
}

static bool is_in_libc(site_key frame)
{
    const struct module *module = module_get(site_module(frame));
    return module && (symbols_is_libc(module->path) || sites_is_in_linked_libc(frame));
}

static const char *function_at(const struct finding *finding, uint32_t location)
{
    const GArray *frames = FINDING_ITEM(finding->locations, location, location)->frames;
    return frames->len ? FINDING_ITEM(frames, frame, frames->len - 1)->function : NULL;
}

/* Of the C library's frames, keeps only those that the program called. Ends at `main`. */
static void add_stack(const struct builder *builder, GArray *locations, uint32_t index)
{
    if (index == INDEX_NONE)
        return;
    const struct stack *stack = &builder->result->stacks[index];
    const uint64_t depth = MIN(stack->depth, MAX_FRAMES);
    for (uint64_t i = 0; i < depth; i++) {
        if (is_in_libc(stack->frames[i]) && (i + 1 == depth || is_in_libc(stack->frames[i + 1])))
            continue;
        const uint32_t location = locate_frame(builder->locator, stack->frames[i]);
        if (location == INDEX_NONE ||
            (is_in_libc(stack->frames[i]) && !function_at(builder->finding, location)))
            continue;
        const char *function = function_at(builder->finding, location);
        if (g_strcmp0(function, "__libc_start_main") == 0)
            break;
        g_array_append_val(locations, location);
        if (g_strcmp0(function, "main") == 0)
            break;
    }
}

static void add_processes(const struct builder *builder)
{
    for (uint32_t i = 0; i < builder->result->totals.processes; i++) {
        const struct process_record *record = &builder->result->processes[i];
        struct finding_process *process = FINDING_ADD(builder->finding->processes, process);
        process->program = g_strndup(record->program, sizeof record->program);
        process->signal = record->fatal_signal;
    }
}

static uint32_t awaited_object(const struct builder *builder, uint32_t index, uint32_t operation)
{
    const struct thread_record *record = &builder->result->threads[index];
    const struct block_life *block =
        object_kind_of(operation) == OBJECT_MEMORY
            ? blocks_find(builder->evidence->blocks, record->process, record->object,
                          builder->result->totals.steps)
            : NULL;
    return objects_add(builder->objects, index, operation, record->object, 0, block);
}

static void add_threads(const struct builder *builder)
{
    const struct run_result *result = builder->result;
    struct finding *finding = builder->finding;
    for (uint32_t i = 0; i < result->totals.threads; i++) {
        const struct thread_record *record = &result->threads[i];
        struct finding_thread *thread = FINDING_ADD(finding->threads, thread);
        thread->id = record->id;
        thread->process = record->process;
        thread->state = MIN(record->state, THREAD_ENDED);
        thread->spinning = record->spinning;
        thread->keeps_house = run_thread_keeps_house(record);
        thread->operation = record->operation < OPERATION_COUNT ? record->operation : OP_NONE;
        thread->object = awaited_object(builder, i, thread->operation);
        thread->holder = lock_holder_for(result, record);
        thread->location = locate_site(builder->locator, record->site);
        if (!thread->keeps_house || i == result->totals.culprit)
            add_stack(builder, thread->stack, record->stack);
    }
    for (uint32_t i = 0; i < result->totals.threads; i++)
        if (result->threads[i].operation == OP_JOIN && result->threads[i].state == THREAD_BLOCKED)
            FINDING_ITEM(finding->threads, thread, i)->holder =
                finding_thread_index(finding, (uint32_t)result->threads[i].object);
}

/* The name that the program gave it, else its process's or the function that it started in. */
static char *thread_name(const struct builder *builder, uint32_t index, uint32_t start)
{
    const struct finding *finding = builder->finding;
    const struct thread_record *record = &builder->result->threads[index];
    const char *program = FINDING_ITEM(finding->processes, process, record->process)->program;
    g_autofree char *given = g_strndup(record->name, sizeof record->name);
    if (index == 0)
        return g_strdup("main");
    if (thread_changes_identity(finding, builder->evidence->script, index))
        return g_strdup("several threads in turn");
    if (!g_str_has_prefix(program, given))
        return g_string_free(redacted(builder, given, strlen(given)), false);
    if (record->parent != INDEX_NONE &&
        builder->result->threads[record->parent].process != record->process)
        return thread_name_from_process(finding, index, program);
    /* Every thread of a script starts in the same function of the interpreter's. */
    if (FINDING_ITEM(finding->threads, thread, index)->backtraces->len)
        return NULL;
    return thread_name_from_code(finding, builder->evidence->callers, index, start);
}

static void name_threads(const struct builder *builder)
{
    const struct run_result *result = builder->result;
    uint32_t *starts = g_new(uint32_t, result->totals.threads + 1);
    memset(starts, 0xff, result->totals.threads * sizeof *starts);
    for (const struct visit *visit = result->visits; visit < result->visits + result->totals.visits;
         visit++)
        if (visit->operation == OP_THREAD_START)
            starts[visit->thread] = locate_site(builder->locator, visit->site);
    for (uint32_t i = 0; i < result->totals.threads; i++)
        FINDING_ITEM(builder->finding->threads, thread, i)->name =
            thread_name(builder, i, starts[i]);
    g_free(starts);
    thread_names_add_processes(builder->finding);
}

static void set_place(const struct builder *builder, struct finding_place *place,
                      const struct place *from, uint32_t operation)
{
    const GArray *injectors = builder->target->injectors;
    const uint32_t aspect = site_aspect(from->site);
    place->thread = from->thread;
    place->module = locate_module(builder->locator, site_module(from->site));
    place->address = site_address(from->site);
    place->aspect = MIN(aspect, ASPECT_INJECTOR);
    if (aspect >= ASPECT_INJECTOR && aspect - ASPECT_INJECTOR < injectors->len)
        place->injector =
            g_strdup(g_array_index(injectors, struct injector_use, aspect - ASPECT_INJECTOR).name);
    place->occurrence = from->occurrence;
    place->operation = operation < OPERATION_COUNT ? operation : OP_NONE;
    place->location = locate_site(builder->locator, from->site);
}

static void add_schedule(const struct builder *builder)
{
    const struct run_result *result = builder->result;
    g_autoptr(GHashTable) operations = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < result->totals.visits; i++)
        g_hash_table_insert(operations, (void *)result->visits[i].site,
                            GUINT_TO_POINTER(result->visits[i].operation));
    for (const struct fired *fired = result->fired; fired < result->fired + result->totals.fired;
         fired++) {
        const struct place *until = &fired->intervention.until;
        const struct visit *visit = &result->visits[fired->visit];
        struct finding_intervention *entry = FINDING_ADD(builder->finding->schedule, intervention);
        entry->action = MIN(fired->intervention.action, ACTION_HOLD);
        entry->value = fired->intervention.value;
        entry->thread = visit->thread;
        entry->step = fired->step;
        set_place(builder, &entry->at, &fired->intervention.at, visit->operation);
        if (until->site != SITE_NONE)
            set_place(builder, &entry->until, until,
                      GPOINTER_TO_UINT(g_hash_table_lookup(operations, (void *)until->site)));
        add_stack(builder, entry->stack, fired->stack);
    }
}

static void replace(char **slot, char **text)
{
    g_free(*slot);
    *slot = g_steal_pointer(text);
}

/* Whatever its native thread waits for is no business of the program's. */
static void end_thread(struct finding *finding, uint32_t index)
{
    struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, index);
    if (index != finding->culprit && thread->state == THREAD_BLOCKED)
        thread->state = THREAD_ENDED;
}

/* The thread that asked for the exit takes the place of the runtime's that carried it out. */
static void blame_exit(struct finding *finding, uint32_t index)
{
    const struct finding_thread *threads = FINDING_ITEM(finding->threads, thread, 0);
    if (finding->failure.kind == FAILURE_EXIT && finding->culprit != INDEX_NONE &&
        threads[finding->culprit].keeps_house &&
        threads[finding->culprit].process == threads[index].process)
        finding->culprit = index;
}

static void add_note(const struct builder *builder, const struct note *note)
{
    struct finding *finding = builder->finding;
    g_autofree char *text = g_string_free(redacted(builder, note->text, note->length), false);
    if (note->kind == NOTE_FAILURE)
        replace(&finding->reason, &text);
    else if (note->kind == NOTE_TEST && !builder->target->test)
        replace(&finding->test, &text);
    else if (note->kind == NOTE_FAULT && note->index < finding->schedule->len)
        replace(&FINDING_ITEM(finding->schedule, intervention, note->index)->fault, &text);
    else if (note->kind == NOTE_INJECTION && note->index < finding->schedule->len)
        replace(&FINDING_ITEM(finding->schedule, intervention, note->index)->backtrace, &text);
    else if (note->kind == NOTE_ENDED && note->index < finding->threads->len)
        end_thread(finding, note->index);
    else if (note->kind == NOTE_EXITS && note->index < finding->threads->len)
        blame_exit(finding, note->index);
    else if (note->kind == NOTE_BACKTRACE && note->index < finding->threads->len) {
        g_array_append_val(FINDING_ITEM(finding->threads, thread, note->index)->backtraces, text);
        text = NULL;
    }
}

static uint32_t locate_for_sanitizer(void *context, const char *module, uint64_t address)
{
    const struct builder *builder = context;
    const struct run_result *result = builder->result;
    const uint32_t culprit = result->totals.culprit;
    if (module)
        return locate_by_name(builder->locator, module, address);
    const struct loaded_module *loaded = loaded_module_at(
        result, culprit == INDEX_NONE ? 0 : result->threads[culprit].process, address);
    return loaded ? locate_site(builder->locator,
                                site_make(loaded->module, 0, site_address(address - loaded->bias)))
                  : INDEX_NONE;
}

static void add_output(const struct builder *builder, struct runner *runner)
{
    g_autoptr(GBytes) output = runner_output(runner);
    g_autoptr(GBytes) report = runner_sanitizer_output(runner);
    if (output && g_bytes_get_size(output)) {
        GString *text = redacted(builder, g_bytes_get_data(output, NULL), g_bytes_get_size(output));
        if (text->len > MOST_OUTPUT) {
            g_string_erase(text, MOST_OUTPUT / 2, (gssize)(text->len - MOST_OUTPUT));
            g_string_insert(text, MOST_OUTPUT / 2, "\n[output left out]\n");
        }
        builder->finding->output = g_string_free_to_bytes(text);
    }
    if (report && g_bytes_get_size(report)) {
        g_autoptr(GString) text =
            redacted(builder, g_bytes_get_data(report, NULL), g_bytes_get_size(report));
        sanitizer_read(builder->finding, text->str, text->len, locate_for_sanitizer,
                       (void *)builder);
    }
}

struct finding_history finding_history_of(const struct finding_origin *origin)
{
    return (struct finding_history){.seed = origin->seed,
                                    .runs = origin->runs,
                                    .seconds = origin->seconds,
                                    .found_interventions = origin->found_interventions,
                                    .replays = origin->replays,
                                    .reproduced = origin->reproduced,
                                    .times_seen = origin->times_seen,
                                    .runs_seen = origin->runs_seen};
}

static void add_facts(const struct builder *builder)
{
    struct finding *finding = builder->finding;
    const struct finding_origin *origin = builder->origin;
    const struct run_result *result = builder->result;
    finding->written_by = g_strdup("jostle " JOSTLE_VERSION);
    finding->failure = result->failure;
    finding->history = finding_history_of(origin);
    target_free(finding->target);
    finding->target = schema_copy_target(builder->target);
    environment_mask(finding->target, builder->target->environment, origin->keep_env);
    finding->test = g_strdup(finding->target->test);
    environment_record(finding, builder->target->environment, origin->keep_env, origin->needs_env);
    finding->step_limit = result->step_limit;
    finding->steps = result->totals.steps;
    finding->digest = result->totals.digest;
    finding->time = result->totals.time;
    finding->real_time = result->real_time;
    finding->culprit = result->totals.culprit;
    finding->stamp = (uint64_t)g_random_int() << 32 | g_random_int();
}

struct finding *finding_gather(const struct target *target, struct runner *runner,
                               const struct run_result *result, const struct finding_origin *origin,
                               struct evidence **evidence)
{
    struct finding *finding = finding_new();
    *evidence = evidence_new(finding, result);
    const struct builder builder = {finding,
                                    target,
                                    result,
                                    origin,
                                    (*evidence)->locator,
                                    objects_new(finding, result, (*evidence)->callers),
                                    *evidence};
    add_facts(&builder);
    add_modules(&builder);
    finding->crash = locate_frame(builder.locator, result->totals.crash_site);
    add_processes(&builder);
    log_events_add(finding, *evidence, builder.objects, target, result);
    add_threads(&builder);
    futex_locks_find(finding);
    add_schedule(&builder);
    for (const struct note *note = NULL; (note = run_next_note(result, note));)
        add_note(&builder, note);
    name_threads(&builder);
    goroutines_describe(finding, builder.locator, result);
    add_output(&builder, runner);
    script_add_locations(finding);
    source_add_excerpts(finding);
    inner_blocks_drop_assignments(finding, (*evidence)->callers);
    objects_name(builder.objects);
    objects_free(builder.objects);
    return finding;
}

void finding_tell(struct finding *finding, struct evidence *evidence, const struct target *target,
                  const struct finding_origin *origin)
{
    explain(finding, evidence);
    evidence_free(evidence);
    source_add_excerpts(finding);
    source_keep_quoted(finding);
    g_auto(GStrv) environment = environment_with_typed(target);
    environment_redact_explanation(finding, environment, origin->keep_env);
    environment_mask_paths(finding, environment, origin->keep_env);
}

struct finding *finding_from_run(const struct target *target, struct runner *runner,
                                 const struct run_result *result,
                                 const struct finding_origin *origin)
{
    struct evidence *evidence;
    struct finding *finding = finding_gather(target, runner, result, origin, &evidence);
    finding_tell(finding, evidence, target, origin);
    return finding;
}
