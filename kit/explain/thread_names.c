#include "thread_names.h"

#include "finding/events.h"
#include "finding/words.h"

/* A thread's own code shows among its first operations, if at all. */
enum { FIRST_OPERATIONS = 400 };

static const struct finding_frame *outermost_own(const struct finding *finding, uint32_t location)
{
    const struct finding_frame *outermost = NULL;
    FINDING_EACH (frame, frame, FINDING_ITEM(finding->locations, location, location)->frames)
        outermost = frame_is_own(frame) && frame->function ? frame : outermost;
    return outermost;
}

static const struct finding_frame *outermost_in(const struct finding *finding, const GArray *stack)
{
    const struct finding_frame *frame = NULL;
    for (guint i = stack->len; !frame && i-- > 0;)
        frame = outermost_own(finding, g_array_index(stack, uint32_t, i));
    return frame;
}

/* For a thread that has ended, and so has no stack left. */
static const struct finding_frame *outermost_in_events(const struct finding *finding,
                                                       struct callers *callers, uint32_t thread)
{
    const struct finding_frame *frame = NULL;
    const struct finding_event *event = operation_from(finding, thread, 0);
    for (unsigned i = 0; event && !frame && i < FIRST_OPERATIONS; i++) {
        frame = outermost_in(finding, callers_stack(callers, event->detail.path));
        event = operation_from(finding, thread, event_index(finding, event) + 1);
    }
    return frame;
}

/* A compiler's name for a lambda says less than its place does. */
static char *frame_name(const struct finding_frame *frame)
{
    const char *kind =
        g_str_has_suffix(frame->function, "{{closure}}") ? "closure"
        : g_str_equal(frame->function, "operator()") || strstr(frame->function, "{lambda")
            ? "lambda"
            : NULL;
    if (!kind)
        return g_strdup(frame->function);
    g_autofree char *file = g_path_get_basename(frame->file);
    return g_strdup_printf("%s at %s:%u", kind, file,
                           frame->function_line ? frame->function_line : frame->line);
}

/* A thread that starts in a library, as a std::thread does, has the call that created it as its
 * start site. That site is not at the start of a function, so a stack names it instead. */
char *thread_name_from_code(const struct finding *finding, struct callers *callers, uint32_t thread,
                            uint32_t start)
{
    const bool direct =
        start != INDEX_NONE && FINDING_ITEM(finding->locations, location, start)->offset == 0;
    const struct finding_frame *frame = direct ? outermost_own(finding, start) : NULL;
    if (!frame)
        frame = outermost_in(finding, FINDING_ITEM(finding->threads, thread, thread)->stack);
    if (frame)
        return frame_name(frame);
    const struct finding_frame *symbol = direct ? location_frame(finding, start) : NULL;
    if (symbol && !symbol->file)
        return g_strdup(symbol->function);
    frame = outermost_in_events(finding, callers, thread);
    return frame ? frame_name(frame) : NULL;
}

bool thread_changes_identity(const struct finding *finding, const struct script *script,
                             uint32_t thread)
{
    const uint64_t start =
        finding->schedule->len ? FINDING_ITEM(finding->schedule, intervention, 0)->step : 0;
    uint64_t identity = 0;
    for (const struct script_act *act = script->acts; act < script->acts + script->count; act++) {
        if (act->kind != SCRIPT_THREAD || act->thread != thread || !act->object)
            continue;
        if (identity && identity != act->object && act->step > start)
            return true;
        identity = act->object;
    }
    return false;
}

void thread_names_add_processes(struct finding *finding)
{
    unsigned *counts = g_new0(unsigned, finding->processes->len + 1);
    unsigned threaded = 0;
    FINDING_EACH (thread, thread, finding->threads)
        threaded += ++counts[thread->process] == 2;
    FINDING_EACH (thread, thread, finding->threads) {
        if (threaded < 2 || thread->process == 0 || counts[thread->process] < 2)
            continue;
        g_autofree char *name = thread->name;
        thread->name = g_strdup_printf("%s%sin process %u", name ? name : "", name ? ", " : "",
                                       thread->process + 1);
    }
    g_free(counts);
}

/* Forked processes all have the same program, so each is named after the function in which it
 * exits. */
char *thread_name_from_process(const struct finding *finding, uint32_t index, const char *program)
{
    const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, index);
    if (!g_str_equal(program, FINDING_ITEM(finding->processes, process, 0)->program))
        return g_strdup(program);
    const char *function =
        thread->operation == OP_PROCESS_EXIT && location_is_own(finding, thread->location)
            ? location_frame(finding, thread->location)->function
            : NULL;
    return function && !g_str_equal(function, "main")
               ? g_strconcat("process that ends in ", function, NULL)
               : g_strdup("child process");
}
