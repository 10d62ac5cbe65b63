#include "sharing.h"

enum { WORD = 8, MAX_WORDS = 8, REMEMBERED = 2 };

/* Steps count from 1 here, so that 0 means none. */
struct touch {
    uint64_t step;
    uint32_t thread;
    uint8_t bytes; /* a bit for each byte of the word */
};

/* The latest reads and writes of one word, each by a different thread. */
struct word {
    uint64_t number; /* its address over WORD, plus 1 */
    struct touch reads[REMEMBERED];
    struct touch writes[REMEMBERED];
};

struct lifetime {
    uint64_t created;
    uint64_t joined;
    uint32_t creator;
    uint32_t joiner;
    /* The steps of its nearest calls of each kind, in the direction that the log is being read. */
    uint64_t acquired;
    uint64_t released;
};

struct analysis {
    const struct run_result *result;
    struct sharing *sharing;
    struct lifetime *lifetimes;
    GArray *words;
    uint32_t *slots; /* indexes in `words`, plus 1 */
    size_t slot_mask;
};

static void find_lifetimes(struct analysis *analysis)
{
    const struct run_result *result = analysis->result;
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < result->totals.threads; i++) {
        analysis->lifetimes[i] =
            (struct lifetime){.joined = UINT64_MAX, .creator = INDEX_NONE, .joiner = INDEX_NONE};
        g_hash_table_insert(by_id, GUINT_TO_POINTER(result->threads[i].id),
                            &analysis->lifetimes[i]);
    }
    for (uint64_t step = run_first_step(result); step < result->totals.steps; step++) {
        const struct event *event = run_event(result, step);
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (!visit || site_aspect(visit->site) != ASPECT_AFTER ||
            (visit->operation != OP_THREAD_CREATE && visit->operation != OP_JOIN))
            continue;
        struct lifetime *lifetime = g_hash_table_lookup(by_id, GUINT_TO_POINTER(event->object));
        if (lifetime && visit->operation == OP_JOIN) {
            lifetime->joined = step + 1;
            lifetime->joiner = visit->thread;
        } else if (lifetime) {
            lifetime->created = step + 1;
            lifetime->creator = visit->thread;
        }
    }
}

static bool is_ordered(const struct analysis *analysis, struct touch earlier, struct touch later)
{
    const struct lifetime *first = &analysis->lifetimes[earlier.thread];
    const struct lifetime *second = &analysis->lifetimes[later.thread];
    return (second->creator == earlier.thread && earlier.step < second->created) ||
           (first->joiner == later.thread && first->joined < later.step) ||
           (first->joiner == second->creator && first->joined < second->created);
}

static bool is_between(uint64_t step, struct touch earlier, struct touch later)
{
    return step > earlier.step && step < later.step;
}

static void compare(const struct analysis *analysis, const struct touch *others, struct touch touch,
                    struct sharing *sharing)
{
    for (size_t i = 0; i < REMEMBERED; i++) {
        const struct touch earlier = others[i].step < touch.step ? others[i] : touch;
        const struct touch later = others[i].step < touch.step ? touch : others[i];
        if (!(earlier.bytes & later.bytes) || earlier.thread == later.thread ||
            is_ordered(analysis, earlier, later))
            continue;
        sharing->is_shared = true;
        sharing->is_unguarded |=
            !is_between(analysis->lifetimes[earlier.thread].released, earlier, later) ||
            !is_between(analysis->lifetimes[later.thread].acquired, earlier, later);
    }
}

static void remember(struct touch *touches, struct touch touch)
{
    if (touches[0].thread != touch.thread) {
        const struct touch older = touches[1];
        touches[1] = touches[0];
        touches[0] = older;
    }
    if (touches[0].thread == touch.thread)
        touch.bytes |= touches[0].bytes;
    touches[0] = touch;
}

/* NULL once the table is half full. */
static struct word *find_word(struct analysis *analysis, uint64_t number)
{
    size_t slot = hash_mix(0, number) & analysis->slot_mask;
    for (; analysis->slots[slot]; slot = (slot + 1) & analysis->slot_mask) {
        struct word *word = &g_array_index(analysis->words, struct word, analysis->slots[slot] - 1);
        if (word->number == number)
            return word;
    }
    if (analysis->words->len > analysis->slot_mask / 2)
        return NULL;
    const struct word word = {.number = number};
    g_array_append_val(analysis->words, word);
    analysis->slots[slot] = analysis->words->len;
    return &g_array_index(analysis->words, struct word, analysis->words->len - 1);
}

static void read_access(struct analysis *analysis, const struct event *event, uint64_t step)
{
    const struct visit *visit = &analysis->result->visits[event->visit];
    const bool writes = visit->operation != OP_LOAD;
    uint64_t address = event->object;
    uint64_t left = CLAMP(event->extent, 1, (uint64_t)WORD * MAX_WORDS);
    while (left > 0) {
        const uint64_t size = MIN(left, WORD - address % WORD);
        const struct touch touch = {step + 1, visit->thread,
                                    (uint8_t)((0xffU >> (WORD - size) % WORD) << address % WORD)};
        struct word *word = find_word(analysis, address / WORD + 1);
        if (!word)
            return;
        compare(analysis, word->writes, touch, &analysis->sharing[event->visit]);
        if (writes)
            compare(analysis, word->reads, touch, &analysis->sharing[event->visit]);
        remember(writes ? word->writes : word->reads, touch);
        address += size;
        left -= size;
    }
}

static void read_call(struct analysis *analysis, const struct visit *visit, uint64_t step)
{
    const uint32_t effects = operation_effects(visit->operation);
    if (effects & EFFECT_ACQUIRE && visit->operation != OP_THREAD_START)
        analysis->lifetimes[visit->thread].acquired = step + 1;
    if (effects & EFFECT_RELEASE || visit->operation == OP_COND_WAIT)
        analysis->lifetimes[visit->thread].released = step + 1;
}

static void read_step(struct analysis *analysis, uint64_t step)
{
    const struct event *event = run_event(analysis->result, step);
    if (!event)
        return;
    const struct visit *visit = &analysis->result->visits[event->visit];
    struct sharing *sharing = &analysis->sharing[event->visit];
    if (!(operation_effects(visit->operation) & EFFECT_INSTRUCTION)) {
        read_call(analysis, visit, step);
    } else if (site_aspect(visit->site) == ASPECT_BEFORE && visit->operation != OP_PAUSE) {
        sharing->addresses |= 1ULL << (hash_mix(0, event->object) >> 58);
        read_access(analysis, event, step);
    }
}

/* Each access is compared with those before it and then, going backwards, with those after. */
static void read_log(struct analysis *analysis)
{
    const uint64_t first = run_first_step(analysis->result);
    const uint64_t end = analysis->result->totals.steps;
    for (uint64_t step = first; step < end; step++)
        read_step(analysis, step);
    for (size_t i = 0; i < analysis->words->len; i++) {
        struct word *word = &g_array_index(analysis->words, struct word, i);
        *word = (struct word){.number = word->number};
    }
    for (size_t i = 0; i < analysis->result->totals.threads; i++)
        analysis->lifetimes[i].acquired = analysis->lifetimes[i].released = 0;
    for (uint64_t step = end; step-- > first;)
        read_step(analysis, step);
}

struct sharing *sharing_find(const struct run_result *result)
{
    const size_t slots = 4UL << g_bit_storage(result->totals.steps - run_first_step(result));
    struct analysis analysis = {.result = result,
                                .sharing = g_new0(struct sharing, result->totals.visits),
                                .lifetimes = g_new(struct lifetime, result->totals.threads),
                                .words = g_array_new(FALSE, FALSE, sizeof(struct word)),
                                .slots = g_new0(uint32_t, slots),
                                .slot_mask = slots - 1};
    find_lifetimes(&analysis);
    read_log(&analysis);
    g_free(analysis.lifetimes);
    g_free(analysis.slots);
    g_array_unref(analysis.words);
    return analysis.sharing;
}
