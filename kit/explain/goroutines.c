#include "goroutines.h"

#include "finding/words.h"

/* The function that holds the location, whatever is inlined there; or NULL. */
static const struct finding_frame *function_of(const struct finding *finding, uint32_t location)
{
    const GArray *frames = location == INDEX_NONE
                               ? NULL
                               : FINDING_ITEM(finding->locations, location, location)->frames;
    return frames && frames->len ? FINDING_ITEM(frames, frame, frames->len - 1) : NULL;
}

static bool is_in_runtime(const struct finding *finding, const GArray *stack, guint index)
{
    const struct finding_frame *frame =
        index < stack->len ? function_of(finding, g_array_index(stack, uint32_t, index)) : NULL;
    return index >= stack->len ||
           (frame && frame->file && g_str_has_prefix(frame->file, GO_ROOT "runtime/"));
}

/* Of the runtime's frames, keeps only those that other code called, and the collector's. */
static void trim(const struct finding *finding, GArray *stack)
{
    guint kept = 0;
    for (guint i = 0; i < stack->len; i++)
        if (!is_in_runtime(finding, stack, i) || !is_in_runtime(finding, stack, i + 1) ||
            location_is_collectors(finding, g_array_index(stack, uint32_t, i)))
            g_array_index(stack, uint32_t, kept++) = g_array_index(stack, uint32_t, i);
    g_array_set_size(stack, kept);
}

/* The outermost function of the program's own. A `go` statement with arguments starts one that the
 * compiler has made, all of whose code is on the statement's line, so that is passed over. */
static const char *own_function(const struct finding *finding, uint32_t location,
                                const struct finding_frame *statement)
{
    const char *function = NULL;
    FINDING_EACH (frame, frame, FINDING_ITEM(finding->locations, location, location)->frames)
        if (frame_is_own(frame) && !frames_share_line(frame, statement))
            function = frame->function;
    return function;
}

static void name(struct finding *finding, uint32_t index, uint32_t first_place)
{
    struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, index);
    const struct finding_frame *statement = location_frame(finding, thread->started_at);
    const char *function = thread->started_at == INDEX_NONE ? "main" : NULL;
    for (guint i = thread->stack->len; !function && i-- > 0;)
        function = own_function(finding, g_array_index(thread->stack, uint32_t, i), statement);
    if (!function && first_place != INDEX_NONE)
        function = own_function(finding, first_place, statement);
    for (guint i = thread->stack->len; !function && i-- > 0;) {
        const struct finding_frame *frame =
            function_of(finding, g_array_index(thread->stack, uint32_t, i));
        function = frame ? frame->function : NULL;
    }
    if (function) {
        g_free(thread->name);
        thread->name = g_strdup(function);
    }
}

void goroutines_describe(struct finding *finding, struct locator *locator,
                         const struct run_result *result)
{
    const uint32_t count = result->totals.threads;
    uint32_t *first_places = g_new(uint32_t, count + 1);
    memset(first_places, 0xff, count * sizeof *first_places);
    FINDING_EACH (event, event, finding->events) {
        if (first_places[event->thread] == INDEX_NONE && event->operation != OP_THREAD_START &&
            location_is_own(finding, event->location))
            first_places[event->thread] = event->location;
    }
    FINDING_EACH (intervention, intervention, finding->schedule)
        trim(finding, intervention->stack);
    uint32_t shown = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct thread_record *record = &result->threads[i];
        struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, i);
        thread->is_goroutine = record->role == ROLE_GUEST || record->role == ROLE_BYSTANDER;
        thread->is_bystander = record->role == ROLE_BYSTANDER;
        if (thread->is_goroutine) {
            thread->started_at =
                record->go_statement ? locate_site(locator, record->go_statement) : INDEX_NONE;
            /* It is in the race detector, on another stack. The report shows its own. */
            if (i == finding->culprit && finding->failure.kind == FAILURE_SANITIZER) {
                g_array_set_size(thread->stack, 0);
                g_clear_pointer(&thread->name, g_free);
            }
            trim(finding, thread->stack);
            name(finding, i, first_places[i]);
            if (goroutine_awaits_collector(finding, thread)) { /* and not in its latest call */
                thread->operation = OP_OTHER_WAIT;
                thread->object = thread->holder = INDEX_NONE;
            }
        } else if (record->role == ROLE_CARRIER && i != finding->culprit) {
            thread->state = THREAD_ENDED;
            g_array_set_size(thread->stack, 0);
            g_free(thread->name);
            thread->name = g_strdup("Go's runtime");
        }
        if (record->role != ROLE_CARRIER && ++shown != i + 1)
            thread->number = shown;
    }
    g_free(first_places);
    for (uint32_t i = 0; i < count; i++)
        if (result->threads[i].role == ROLE_CARRIER)
            FINDING_ITEM(finding->threads, thread, i)->number = ++shown;
}
