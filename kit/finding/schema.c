/* Version 1 of the finding format, which docs/findings.md describes. Every later release must open
 * it: add optional keys, and never rename a key or change what it means. */
#include "schema.h"

#define NAMED(names, value) ((value) < G_N_ELEMENTS(names) ? (names)[value] : NULL)

static const char *kind_name(uint32_t kind)
{
    return kind < FAILURE_KIND_COUNT ? failure_kind_name(kind) : NULL;
}

const char *finding_operation_name(uint32_t operation)
{
    return operation < OPERATION_COUNT ? operation_name(operation) : NULL;
}

const char *finding_aspect_name(uint32_t aspect)
{
    static const char *const names[] = {
        [ASPECT_BEFORE] = "before", [ASPECT_AFTER] = "after",   [ASPECT_BLOCK] = "block",
        [ASPECT_WOKEN] = "woken",   [ASPECT_WAITER] = "waiter", [ASPECT_HEAP] = "heap",
        [ASPECT_TARGET] = "target", [ASPECT_CASE] = "case",     [ASPECT_INJECTOR] = "injector"};
    return aspect > ASPECT_INJECTOR ? NULL : names[aspect] ? names[aspect] : "unknown";
}

static const char *action_name(uint32_t action)
{
    static const char *const names[] = {
        [ACTION_VALUE] = "value", [ACTION_SWITCH] = "switch", [ACTION_HOLD] = "hold"};
    return NAMED(names, action);
}

static const char *state_name(uint32_t state)
{
    static const char *const names[] = {[THREAD_RUNNABLE] = "runnable",
                                        [THREAD_HELD] = "held",
                                        [THREAD_BLOCKED] = "blocked",
                                        [THREAD_UNSCHEDULED] = "loose",
                                        [THREAD_ENDED] = "ended"};
    return NAMED(names, state);
}

static const char *isolation_name(uint32_t isolation)
{
    static const char *const names[] = {
        [ISOLATION_ON_DEMAND] = "on demand", [ISOLATION_NEVER] = "never"};
    return NAMED(names, isolation);
}

static bool is_nowhere(const void *place)
{
    return ((const struct finding_place *)place)->location == INDEX_NONE;
}

static bool has_no_passing_run(const void *contrast)
{
    return !((const struct finding_contrast *)contrast)->change;
}

static bool has_no_report(const void *sanitizer)
{
    return !((const struct finding_sanitizer *)sanitizer)->text;
}

/* Each row is about the struct that OWNER names at that point. */
#define ROW(name, member, kind, ...)                                                             \
    {                                                                                            \
        .key = name, .offset = offsetof(struct OWNER, member), .type = FIELD_##kind, __VA_ARGS__ \
    }
#define PLAIN(member, kind, ...) ROW(#member, member, kind, __VA_ARGS__)
#define INTO(target) .list = offsetof(struct finding, target)
#define ELEMENT(c_type, ...)                \
    .element = &(const struct field)        \
    {                                       \
        .size = sizeof(c_type), __VA_ARGS__ \
    }
#define OF(name) \
    ELEMENT(struct finding_##name, .type = FIELD_STRUCT, .members = finding_##name##_fields)
#define STACK PLAIN(stack, LIST, ELEMENT(uint32_t, .type = FIELD_INDEX, INTO(locations)))
#define OPERATION PLAIN(operation, NAME, .name = finding_operation_name, .lenient = true)
#define REQUIRED .required = true

#define OWNER injector_use
static const struct field injector_fields[] = {
    PLAIN(name, TEXT, REQUIRED),
    PLAIN(options, TEXT, REQUIRED),
    PLAIN(plugin, TEXT),
    PLAIN(by_name, BOOL),
    {0},
};
#undef OWNER

#define OWNER target
const struct field finding_target_fields[] = {
    ROW("command", argv, WORDS, REQUIRED),
    PLAIN(directory, TEXT),
    PLAIN(test, TEXT),
    PLAIN(input, BYTES),
    PLAIN(injectors, LIST,
          ELEMENT(struct injector_use, .type = FIELD_STRUCT, .members = injector_fields)),
    PLAIN(free_mode, BOOL),
    PLAIN(leaks, BOOL),
    PLAIN(clients, BOOL),
    PLAIN(edition, U32),
    PLAIN(isolation, NAME, .name = isolation_name),
    PLAIN(cpus, U32),
    ROW("timeout_ns", timeout, U64),
    PLAIN(random_seed, U64),
    ROW("realtime_ns", realtime, U64),
    PLAIN(setup, TEXT),
    PLAIN(check, TEXT),
    PLAIN(fail_on_output, TEXT),
    PLAIN(ok_exits, LIST, ELEMENT(int, .type = FIELD_INT)),
    {0},
};
#undef OWNER

#define OWNER finding_module
const struct field finding_module_fields[] = {
    PLAIN(path, TEXT, REQUIRED),
    PLAIN(identity, TEXT, REQUIRED),
    PLAIN(listed, BOOL),
    PLAIN(armed, ADDRESSES),
    {0},
};
#undef OWNER

#define OWNER finding_variable
const struct field finding_variable_fields[] = {
    PLAIN(name, TEXT, REQUIRED),
    PLAIN(value, TEXT),
    PLAIN(needed, BOOL),
    {0},
};
#undef OWNER

#define OWNER finding_frame
const struct field finding_frame_fields[] = {
    PLAIN(function, TEXT),     PLAIN(file, TEXT),
    PLAIN(line, U32),          PLAIN(column, U32),
    PLAIN(function_line, U32), PLAIN(called, BOOL),
    PLAIN(wrapper, BOOL),      PLAIN(cited, BOOL),
    PLAIN(line_digest, U32),   {0},
};
#undef OWNER

#define OWNER finding_location
const struct field finding_location_fields[] = {
    PLAIN(module, INDEX, INTO(modules)),
    PLAIN(address, HEX),
    PLAIN(offset, HEX),
    PLAIN(frames, LIST, OF(frame)),
    {0},
};
#undef OWNER

#define OWNER finding_line
const struct field finding_line_fields[] = {
    PLAIN(number, U32, REQUIRED),
    PLAIN(text, TEXT, REQUIRED),
    {0},
};
#undef OWNER

#define OWNER finding_source
const struct field finding_source_fields[] = {
    PLAIN(file, TEXT, REQUIRED),
    PLAIN(lines, LIST, OF(line)),
    {0},
};
#undef OWNER

#define OWNER finding_place
static const struct field place_fields[] = {
    ROW("thread_id", thread, U32, REQUIRED),
    PLAIN(module, INDEX, INTO(modules)),
    PLAIN(address, HEX, REQUIRED),
    PLAIN(aspect, NAME, .name = finding_aspect_name, REQUIRED),
    PLAIN(injector, TEXT),
    PLAIN(occurrence, U32, REQUIRED),
    OPERATION,
    PLAIN(location, INDEX, INTO(locations), REQUIRED),
    {0},
};
#undef OWNER

#define OWNER finding_intervention
const struct field finding_intervention_fields[] = {
    PLAIN(action, NAME, .name = action_name, REQUIRED),
    PLAIN(value, U32, REQUIRED),
    PLAIN(at, STRUCT, .members = place_fields, REQUIRED),
    PLAIN(until, STRUCT, .members = place_fields, .absent = is_nowhere),
    PLAIN(thread, INDEX, INTO(threads)),
    PLAIN(step, U64),
    STACK,
    PLAIN(fault, TEXT),
    PLAIN(backtrace, TEXT),
    {0},
};
#undef OWNER

#define OWNER finding_process
const struct field finding_process_fields[] = {
    PLAIN(program, TEXT, REQUIRED),
    PLAIN(signal, INT),
    {0},
};
#undef OWNER

#define OWNER finding_thread
const struct field finding_thread_fields[] = {
    PLAIN(id, U32, REQUIRED),
    PLAIN(name, TEXT),
    PLAIN(process, INDEX, INTO(processes)),
    PLAIN(state, NAME, .name = state_name, .lenient = true),
    PLAIN(spinning, BOOL),
    PLAIN(keeps_house, BOOL),
    OPERATION,
    PLAIN(object, INDEX, INTO(objects)),
    PLAIN(holder, INDEX, INTO(threads)),
    PLAIN(location, INDEX, INTO(locations)),
    STACK,
    PLAIN(backtraces, LIST, ELEMENT(char *, .type = FIELD_TEXT)),
    PLAIN(number, U32),
    PLAIN(is_goroutine, BOOL),
    PLAIN(started_at, INDEX, INTO(locations)),
    {0},
};
#undef OWNER

#define OWNER finding_object
const struct field finding_object_fields[] = {
    PLAIN(name, TEXT, REQUIRED),
    PLAIN(named, BOOL),
    {0},
};
#undef OWNER

#define OWNER finding_sentence
const struct field finding_sentence_fields[] = {
    PLAIN(text, TEXT, REQUIRED),
    PLAIN(thread, INDEX, INTO(threads)),
    PLAIN(location, INDEX, INTO(locations)),
    PLAIN(intervention, INDEX, INTO(schedule)),
    PLAIN(step, U64),
    {0},
};
#undef OWNER

#define OWNER finding_moment
const struct field finding_moment_fields[] = {
    PLAIN(text, TEXT, REQUIRED),
    PLAIN(passing_text, TEXT),
    PLAIN(thread, INDEX, INTO(threads)),
    PLAIN(location, INDEX, INTO(locations)),
    PLAIN(passing_order, U32),
    PLAIN(unreached, BOOL),
    PLAIN(decides, BOOL),
    {0},
};
#undef OWNER

#define OWNER finding_contrast
static const struct field contrast_fields[] = {
    PLAIN(change, TEXT),
    PLAIN(moments, LIST, OF(moment)),
    {0},
};
#undef OWNER

#define OWNER finding_trace
const struct field finding_trace_fields[] = {
    PLAIN(title, TEXT, REQUIRED),
    STACK,
    {0},
};
#undef OWNER

#define OWNER finding_sanitizer
static const struct field sanitizer_fields[] = {
    PLAIN(problem, TEXT),
    PLAIN(text, TEXT),
    PLAIN(traces, LIST, OF(trace)),
    {0},
};
#undef OWNER

#define OWNER failure
static const struct field failure_fields[] = {
    PLAIN(kind, NAME, .name = kind_name, REQUIRED),
    PLAIN(code, INT),
    PLAIN(cause, HEX, REQUIRED),
    PLAIN(coarse_cause, HEX),
    {0},
};
#undef OWNER

#define OWNER finding_history
static const struct field history_fields[] = {
    PLAIN(seed, U64),
    PLAIN(runs, U64),
    PLAIN(seconds, REAL),
    PLAIN(found_interventions, U32),
    PLAIN(replays, U32),
    PLAIN(reproduced, U32),
    PLAIN(plain_runs, U32),
    PLAIN(plain_failures, U32),
    PLAIN(times_seen, U64),
    PLAIN(runs_seen, U64),
    {0},
};
#undef OWNER

#define OWNER finding
const struct field finding_fields[] = {
    PLAIN(written_by, TEXT),
    PLAIN(failure, STRUCT, .members = failure_fields, REQUIRED),
    PLAIN(doubt, TEXT),
    PLAIN(reason, TEXT),
    PLAIN(diagnosis, TEXT),
    PLAIN(test, TEXT),
    PLAIN(culprit, INDEX, INTO(threads)),
    PLAIN(crash, INDEX, INTO(locations)),
    PLAIN(story, LIST, OF(sentence)),
    PLAIN(contrast, STRUCT, .members = contrast_fields, .absent = has_no_passing_run),
    ROW("search", history, STRUCT, .members = history_fields),
    PLAIN(target, BORROWED, .members = finding_target_fields, REQUIRED),
    PLAIN(schedule, LIST, OF(intervention), REQUIRED),
    PLAIN(step_limit, U64),
    PLAIN(site_filters, WORDS),
    PLAIN(modules, LIST, OF(module)),
    PLAIN(environment, LIST, OF(variable)),
    PLAIN(steps, U64),
    PLAIN(digest, HEX),
    ROW("time_ns", time, U64),
    PLAIN(output, BYTES),
    PLAIN(sanitizer, STRUCT, .members = sanitizer_fields, .absent = has_no_report),
    PLAIN(processes, LIST, OF(process)),
    PLAIN(threads, LIST, OF(thread)),
    PLAIN(objects, LIST, OF(object)),
    PLAIN(locations, LIST, OF(location)),
    PLAIN(sources, LIST, OF(source)),
    PLAIN(stamp, HEX),
    {0},
};
