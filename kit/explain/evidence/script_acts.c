#include "script_acts.h"

#include "explain/code/source.h"

enum {
    /* An interpreter ends a time slice only at its next check, which comes within a few lines. */
    MOST_ACTS_BEFORE_SWITCH = 40,
    /* The stopped thread's lines before and after a window that are compared with the others'. */
    LINES_BEFORE = 10,
    LINES_AFTER = 300,
    FARTHEST = 12,
    DEEPEST_PATH = 64,
    MOST_LINES_COMPARED = 5000,
    /* What makes two lines likelier to race; each line of distance from the stop, or from an
       exception that follows it, counts against. */
    WEIGHT_OF_FIELD = 20,
    WEIGHT_OF_VARIABLE = 8,
    WEIGHT_OF_CHANGE = 12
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
                                   .line.place.site = SITE_NONE,
                                   .choice.site = SITE_NONE};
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
    const struct run_result *result = reader->result;
    read_events_before(reader, step->step);
    struct script_act act = {.kind = step->kind,
                             .thread = step->thread,
                             .step = step->step,
                             .object = step->object,
                             .name = callers_text(reader->callers, step->name),
                             .callers = reader->callers,
                             .path = step->path,
                             .line = line,
                             .choice.site = SITE_NONE};
    if (step->visit < result->totals.visits)
        act.choice = (struct place){result->visits[step->visit].site,
                                    result->threads[step->thread].id, step->occurrence};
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

uint32_t script_act_location(const struct script_act *act)
{
    return callers_locate(act->callers, INDEX_NONE, act->path, OP_NONE);
}

const char *script_act_source(struct script *script, const struct finding *finding,
                              const struct script_act *act)
{
    const struct call_path *frame = callers_script_frame(act->callers, act->path);
    if (!frame)
        return "";
    GPtrArray *lines = g_hash_table_lookup(script->sources, GUINT_TO_POINTER(frame->file));
    if (!lines) {
        g_autofree char *file = g_canonicalize_filename(callers_text(act->callers, frame->file),
                                                        finding->target->directory);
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

const struct script_act *script_own_line(const struct script *script,
                                         const struct script_window *window, bool after,
                                         unsigned nth)
{
    for (guint i = after ? window->end : window->start - 1; i < script->count;
         i += after ? 1 : G_MAXUINT) {
        const struct script_act *act = &script->acts[i];
        if (act->thread == window->thread && act->kind == SCRIPT_LINE && nth-- == 0)
            return act;
    }
    return NULL;
}

/* A variable that a line mentions. */
struct mention {
    const char *name; /* interned, and without `@` or `self.` */
    const char *spelling;
    bool is_field;  /* of the line's own receiver, or a global */
    bool is_member; /* of some other object */
    bool changes; /* it is assigned to, or has a method called that takes an argument or mutates */
};

#define ASSIGNS "(?:\\[[^]]*\\])?\\s*(?:(?:[-+*|&]|\\|\\||&&)?=(?![=~>])|<<)"
#define MUTATES                                                                              \
    "\\.(?:\\w+!|delete\\w*|clear|push|pop\\w*|shift|unshift|append\\w*|add|remove|discard|" \
    "insert|put\\w*|update|store|close|set)\\b"

static GArray *find_mentions(const GRegex *pattern, const char *line)
{
    GArray *mentions = g_array_new(false, false, sizeof(struct mention));
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, line, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *prefix = g_match_info_fetch(match, 1);
        g_autofree char *name = g_match_info_fetch(match, 2);
        g_autofree char *change = g_match_info_fetch(match, 3);
        g_autofree char *spelling = g_strconcat(g_strcmp0(prefix, ".") ? prefix : "", name, NULL);
        const struct mention mention = {g_intern_string(name), g_intern_string(spelling),
                                        *prefix && !g_str_equal(prefix, "."),
                                        g_str_equal(prefix, "."), change && *change};
        g_array_append_val(mentions, mention);
    }
    return mentions;
}

struct near_line {
    const struct script_act *act;
    GArray *mentions;
    int distance;
};

/* A bare name is likely a local variable, unless two parts of the application itself use it. */
static bool may_be_shared(const struct script_act *other, const struct mention *a,
                          const struct script_act *own, const struct mention *b)
{
    const struct call_path *theirs = callers_script_frame(other->callers, other->path);
    const struct call_path *ours = callers_script_frame(own->callers, own->path);
    if (a->is_field && b->is_field)
        return a->spelling[0] == '$' ||
               (other->object == own->object && (own->object || theirs->file == ours->file));
    if (!a->changes && !b->changes)
        return false;
    if ((a->is_field || a->is_member) && (b->is_field || b->is_member))
        return true;
    return theirs->frame == FRAME_IN_SCRIPT && ours->frame == FRAME_IN_SCRIPT;
}

/* An object that is being made is not shared yet. */
static bool constructs(const struct script_act *act)
{
    const char *function =
        callers_text(act->callers, callers_script_frame(act->callers, act->path)->function);
    return g_str_equal(function, "__init__") || g_str_equal(function, "initialize");
}

/* Whether it is in the module with which Python starts a thread, which keeps its own affairs in
 * order. */
static bool is_in_thread_library(const struct script_act *act)
{
    const struct call_path *frame = callers_script_frame(act->callers, act->path);
    const struct call_path *outermost = frame;
    for (int depth = 0;
         depth < DEEPEST_PATH && callers_script_frame(act->callers, outermost->caller); depth++)
        outermost = callers_script_frame(act->callers, outermost->caller);
    return outermost != frame && outermost->frame == FRAME_IN_SCRIPT_LIBRARY &&
           outermost->file == frame->file &&
           g_str_has_suffix(callers_text(act->callers, frame->file), ".py");
}

static void relate(struct script_relation *best, const struct script_act *other,
                   const GArray *theirs, const struct near_line *near)
{
    for (guint i = 0; i < theirs->len; i++) {
        for (guint k = 0; k < near->mentions->len; k++) {
            const struct mention *a = &g_array_index(theirs, struct mention, i);
            const struct mention *b = &g_array_index(near->mentions, struct mention, k);
            const bool fields = a->is_field && b->is_field;
            const int weight = (fields ? WEIGHT_OF_FIELD : WEIGHT_OF_VARIABLE) +
                               (a->changes ? WEIGHT_OF_CHANGE : 0) +
                               (b->changes ? WEIGHT_OF_CHANGE / 2 : 0) - near->distance;
            if (a->name == b->name && weight > best->weight &&
                may_be_shared(other, a, near->act, b))
                *best = (struct script_relation){other, near->act, b->spelling, weight,
                                                 a->changes || b->changes};
        }
    }
}

static size_t find_near_lines(const struct script *script, const struct script_window *window,
                              bool only_after, struct near_line *near)
{
    size_t count = 0;
    bool raised = false;
    for (const struct script_act *act = script->acts + window->end;
         act < script->acts + script->count && count < LINES_AFTER; act++) {
        if (act->thread == window->thread && act->kind == SCRIPT_LINE) {
            near[count] = (struct near_line){act, NULL, (int)MIN(count, FARTHEST)};
            count++;
        } else if (act->thread == window->thread && !raised && script_act_fails(act)) {
            raised = true;
            for (size_t i = 0; i < count; i++)
                near[i].distance = MIN(near[i].distance, (int)(count - 1 - i));
        }
    }
    const struct script_act *act;
    for (unsigned i = 0;
         !only_after && i < LINES_BEFORE && (act = script_own_line(script, window, false, i)); i++)
        near[count++] = (struct near_line){act, NULL, (int)i};
    return count;
}

static int likeliest_first(const void *left, const void *right)
{
    return ((const struct script_relation *)right)->weight -
           ((const struct script_relation *)left)->weight;
}

GArray *script_relations(struct script *script, const struct finding *finding,
                         const struct script_window *window, guint from, guint to, bool only_after)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "(?:#.*|\"[^\"]*\"|'[^']*'|\\b(?:if|unless|while|until|do|end|return|not|and|or|in|is|def|"
        "with|next|else)\\b)(*SKIP)(*F)"
        "|(@@?|\\$|\\bself\\.|\\.|\\b)([A-Za-z_]\\w*+)(?![(?])(?=(" ASSIGNS "|" MUTATES ")?)",
        G_REGEX_RAW, 0, NULL);
    struct near_line near[LINES_BEFORE + LINES_AFTER];
    const size_t count = find_near_lines(script, window, only_after, near);
    for (size_t i = 0; i < count; i++)
        near[i].mentions = find_mentions(pattern, script_act_source(script, finding, near[i].act));
    GArray *relations = g_array_new(false, false, sizeof(struct script_relation));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (const struct script_act *other = script->acts + from;
         other < script->acts + to && g_hash_table_size(seen) < MOST_LINES_COMPARED; other++) {
        if (other->kind != SCRIPT_LINE || other->thread == window->thread || constructs(other) ||
            is_in_thread_library(other) ||
            !g_hash_table_add(seen, (void *)hash_mix(other->line.place.site, other->object)))
            continue;
        g_autoptr(GArray) theirs =
            find_mentions(pattern, script_act_source(script, finding, other));
        struct script_relation best = {0};
        for (size_t i = 0; i < count; i++)
            relate(&best, other, theirs, &near[i]);
        if (best.other)
            g_array_append_val(relations, best);
    }
    for (size_t i = 0; i < count; i++)
        g_array_unref(near[i].mentions);
    g_array_sort(relations, likeliest_first);
    return relations;
}
