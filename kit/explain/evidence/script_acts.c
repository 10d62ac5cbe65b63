#include "script_acts.h"

#include "explain/code/source.h"

enum {
    /* An interpreter ends a time slice only at its next check, which comes within a few lines. */
    MOST_ACTS_BEFORE_SWITCH = 40
};

struct reader {
    const struct run_result *result;
    struct callers *callers;
    GArray *acts;
    uint64_t next_step;
    uint8_t *timed_out; /* for each thread: no other ended its latest wait */
};

static void read_semaphore(struct reader *reader, uint64_t step)
{
    const struct run_result *result = reader->result;
    const struct event *event = run_event(result, step);
    const struct visit *visit = event ? &result->visits[event->visit] : NULL;
    const uint32_t path = result->details->events[step & (result->log_capacity - 1)].path;
    if (!visit || (visit->operation != OP_SEM_WAIT && visit->operation != OP_SEM_POST) ||
        !callers_is_script(reader->callers, path))
        return;
    const uint32_t aspect = site_aspect(visit->site);
    const bool waits = visit->operation == OP_SEM_WAIT;
    if (aspect != ASPECT_AFTER)
        reader->timed_out[visit->thread] = aspect == ASPECT_WOKEN && event->extent == 0;
    const bool failed =
        aspect == ASPECT_AFTER && (!event->object || reader->timed_out[visit->thread]);
    const struct script_act act = {.kind = aspect == ASPECT_BEFORE ? SCRIPT_CALL : SCRIPT_RETURN,
                                   .thread = visit->thread,
                                   .step = step + 1,
                                   .object = failed ? 0 : event->object,
                                   .name = waits ? "Lock#acquire" : "Lock#release",
                                   .callers = reader->callers,
                                   .path = path,
                                   .line.place.site = SITE_NONE};
    if (aspect == ASPECT_BEFORE || aspect == ASPECT_AFTER)
        g_array_append_val(reader->acts, act);
}

static void read_events_before(struct reader *reader, uint64_t end)
{
    for (; reader->next_step < MIN(end, reader->result->totals.steps); reader->next_step++)
        read_semaphore(reader, reader->next_step);
}

static void read_step(void *context, const struct script_step *step, struct happening line)
{
    struct reader *reader = context;
    read_events_before(reader, step->step);
    struct script_act act = {.kind = step->kind,
                             .thread = step->thread,
                             .step = step->step,
                             .object = step->object,
                             .name = callers_text(reader->callers, step->name),
                             .callers = reader->callers,
                             .path = step->path,
                             .line = line};
    if (act.kind >= SCRIPT_THREAD || callers_is_script(reader->callers, act.path))
        g_array_append_val(reader->acts, act);
}

struct script *script_new(const struct run_result *result, struct callers *callers)
{
    struct reader reader = {result, callers, g_array_new(false, false, sizeof(struct script_act)),
                            run_first_step(result), g_new0(uint8_t, result->totals.threads + 1)};
    order_visit_script(result, read_step, &reader);
    if (reader.acts->len)
        read_events_before(&reader, UINT64_MAX);
    g_free(reader.timed_out);
    struct script *script = g_new(struct script, 1);
    script->is_whole = result->details &&
                       result->details->tables.script_steps <= MAX_SCRIPT_STEPS &&
                       run_first_step(result) == 0;
    script->count = reader.acts->len;
    script->acts = (struct script_act *)(void *)g_array_free(reader.acts, false);
    script->sources = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    return script;
}

void script_free(struct script *script)
{
    g_hash_table_unref(script->sources);
    g_free(script->acts);
    g_free(script);
}

/* Python also ends loops and generators with exceptions. */
bool script_act_fails(const struct script_act *act)
{
    return act->kind == SCRIPT_RAISE && !g_str_has_prefix(act->name, "Stop") &&
           !g_str_equal(act->name, "GeneratorExit");
}

/* Python reports an exception again in each frame that it leaves, and a rescue may raise it anew.
 */
const struct script_act *script_last_raise(const struct script *script, const char *type)
{
    const char *dot = type ? strrchr(type, '.') : NULL;
    const struct script_act *origin = NULL;
    for (guint i = script->count; i-- > 0;) {
        const struct script_act *act = &script->acts[i];
        const bool matches =
            type ? act->kind == SCRIPT_RAISE &&
                       (g_str_equal(act->name, type) || (dot && g_str_equal(act->name, dot + 1)))
                 : script_act_fails(act);
        if (matches && (!origin || act->object == origin->object))
            origin = act;
    }
    return origin;
}

uint32_t script_act_location(const struct script_act *act)
{
    return callers_locate(act->callers, INDEX_NONE, act->path, OP_NONE);
}

const char *script_act_source(struct script *script, const struct script_act *act)
{
    const struct call_path *frame = callers_script_frame(act->callers, act->path);
    if (!frame)
        return "";
    GPtrArray *lines = g_hash_table_lookup(script->sources, GUINT_TO_POINTER(frame->file));
    if (!lines) {
        const char *file = callers_script_file(act->callers, frame);
        g_hash_table_insert(script->sources, GUINT_TO_POINTER(frame->file),
                            lines = source_read_lines(file));
    }
    return frame->line - 1 < lines->len ? lines->pdata[frame->line - 1] : "";
}

bool script_window_after(const struct script *script, uint32_t intervention,
                         struct script_window *window)
{
    guint at = 0;
    while (at < script->count && (script->acts[at].kind != SCRIPT_INTERVENTION ||
                                  script->acts[at].object != intervention))
        at++;
    if (at == script->count)
        return false;
    *window = (struct script_window){script->acts[at].thread, at, at};
    while (window->start < script->count && script->acts[window->start].thread == window->thread)
        window->start++;
    window->end = window->start;
    while (window->end < script->count && (script->acts[window->end].thread != window->thread ||
                                           script->acts[window->end].kind == SCRIPT_INTERVENTION))
        window->end++;
    return window->start < window->end && window->start - at <= MOST_ACTS_BEFORE_SWITCH;
}
