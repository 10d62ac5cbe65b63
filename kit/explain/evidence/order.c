#include "order.h"

/* A position has the step in its high bits. Lines come before the event that has their step. */
enum { LINE_BITS = 20, DEEPEST_PATH = 64, LONGEST_GAP = 64 };

struct entry {
    uint64_t position;
    uint64_t value;
    uint32_t callers;
    bool has_value;
};

/* One thread's arrivals at one site. */
struct series {
    uint32_t first; /* occurrence */
    GArray *entries;
};

struct order {
    GHashTable *series; /* by series_key */
    bool is_whole;
    uint64_t duration;
    uint64_t lines; /* read so far */
};

static void *series_key(struct place place)
{
    return (void *)hash_mix(hash_mix(0, place.site), (uint64_t)place.thread << 24);
}

static void free_series(void *series)
{
    g_array_unref(((struct series *)series)->entries);
    g_free(series);
}

static struct series *series_for(struct order *order, struct place place)
{
    struct series *series = g_hash_table_lookup(order->series, series_key(place));
    if (!series) {
        series = g_new(struct series, 1);
        *series = (struct series){place.occurrence, g_array_new(false, true, sizeof(struct entry))};
        g_hash_table_insert(order->series, series_key(place), series);
    }
    return series;
}

/* A point at which a thread is held for good, or that a fault passes by, leaves no event. */
static void add(struct series *series, uint32_t occurrence, struct entry entry)
{
    const uint32_t index = occurrence - series->first;
    if (index - series->entries->len < LONGEST_GAP)
        g_array_append_val(g_array_set_size(series->entries, index), entry);
}

static const struct event_detail *detail_at(const struct run_result *result, uint64_t step)
{
    static const struct event_detail none;
    return result->details ? &result->details->events[step & (result->log_capacity - 1)] : &none;
}

static uint32_t hash_callers(const struct details *details, uint32_t path)
{
    uint64_t hash = 0;
    for (int depth = 0; details && depth < DEEPEST_PATH && path != NO_PATH &&
                        path < MAX_CALL_PATHS && !call_path_is_script(&details->paths[path]);
         depth++, path = details->paths[path].caller)
        hash = hash_mix(hash, details->paths[path].frame);
    return (uint32_t)hash;
}

struct happening happening_at(const struct run_result *result, uint64_t step)
{
    const struct event *event = run_event(result, step);
    if (!event)
        return (struct happening){.place.site = SITE_NONE};
    const struct visit *visit = &result->visits[event->visit];
    return (struct happening){{visit->site, result->threads[visit->thread].id, event->occurrence},
                              hash_callers(result->details, detail_at(result, step)->path)};
}

static uint64_t line_site(const struct details *details, uint32_t path)
{
    const struct call_path *frame = &details->paths[path];
    uint64_t hash = frame->line;
    for (uint32_t at = frame->file; at < MAX_DETAIL_TEXT_BYTES && details->texts[at]; at++)
        hash = hash * 31 + (unsigned char)details->texts[at];
    return hash_mix(0, hash);
}

void order_visit_script(const struct run_result *result, script_visitor *visit, void *context)
{
    const struct details *details = result->details;
    const uint64_t count = details ? details->tables.script_steps : 0;
    g_autoptr(GHashTable) occurrences = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    const uint64_t lost = count - MIN(count, MAX_SCRIPT_STEPS);
    for (uint64_t i = 0; i < count - lost; i++) {
        const bool follows_gap = lost && i >= MAX_SCRIPT_STEPS / 2;
        const struct script_step step =
            details->script[script_step_slot(follows_gap ? i + lost : i)];
        if (step.thread >= result->totals.threads || step.path >= MAX_CALL_PATHS ||
            step.kind > SCRIPT_INTERVENTION)
            continue;
        struct happening line = {.place.site = SITE_NONE};
        if (step.kind == SCRIPT_LINE && step.path != NO_PATH && !follows_gap) {
            void *path = GUINT_TO_POINTER(step.path);
            if (!g_hash_table_contains(sites, path))
                g_hash_table_insert(sites, path, (void *)line_site(details, step.path));
            line.place = (struct place){(uint64_t)g_hash_table_lookup(sites, path),
                                        result->threads[step.thread].id, 0};
            void *key = series_key(line.place);
            line.place.occurrence = GPOINTER_TO_UINT(g_hash_table_lookup(occurrences, key)) + 1;
            g_hash_table_insert(occurrences, key, GUINT_TO_POINTER(line.place.occurrence));
        }
        visit(context, &step, line);
    }
}

static void add_line(void *context, const struct script_step *step, struct happening line)
{
    struct order *order = context;
    if (line.place.site != SITE_NONE)
        add(series_for(order, line.place), line.place.occurrence,
            (struct entry){.position = step->step << LINE_BITS | ++order->lines});
}

struct order *order_new(const struct run_result *result)
{
    struct order *order = g_new(struct order, 1);
    *order = (struct order){
        .series = g_hash_table_new_full(NULL, NULL, NULL, free_series),
        .duration = result->totals.time,
        .is_whole = run_first_step(result) == 0 &&
                    (!result->details || result->details->tables.script_steps <= MAX_SCRIPT_STEPS)};
    struct series **by_visit = g_new0(struct series *, result->totals.visits + 1);
    for (uint64_t step = run_first_step(result); step < result->totals.steps; step++) {
        const struct event *event = run_event(result, step);
        if (!event)
            continue;
        const struct happening happening = happening_at(result, step);
        const struct event_detail *detail = detail_at(result, step);
        if (!by_visit[event->visit])
            by_visit[event->visit] = series_for(order, happening.place);
        add(by_visit[event->visit], event->occurrence,
            (struct entry){((step + 1) << LINE_BITS) - 1, detail->before,
                           (uint32_t)happening.callers, detail->flags & HAS_VALUE_BEFORE});
    }
    g_free(by_visit);
    order_visit_script(result, add_line, order);
    return order;
}

void order_free(struct order *order)
{
    if (order)
        g_hash_table_unref(order->series);
    g_free(order);
}

struct arrival order_find(const struct order *order, struct happening happening)
{
    const struct series *series = g_hash_table_lookup(order->series, series_key(happening.place));
    const uint32_t index = series ? happening.place.occurrence - series->first : 0;
    if (!series || index >= series->entries->len)
        return (struct arrival){0};
    const struct entry *entry = &g_array_index(series->entries, struct entry, index);
    if (entry->callers && happening.callers && entry->callers != happening.callers)
        return (struct arrival){0};
    return (struct arrival){entry->position, entry->position >> LINE_BITS, entry->value,
                            entry->has_value};
}

bool order_puts_first(const struct order *order, struct happening first, struct happening second)
{
    const uint64_t position = order_find(order, first).position;
    const uint64_t other = order_find(order, second).position;
    return position && (other ? position < other : order->is_whole);
}

bool order_is_whole(const struct order *order)
{
    return order->is_whole;
}

uint64_t order_duration(const struct order *order)
{
    return order->duration;
}
