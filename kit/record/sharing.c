#include "sharing.h"

#include "conflict.h"

enum { REMEMBERED = 2 };

/* Steps count from 1 here, so that 0 means none. */
struct touch {
    uint64_t step;
    uint32_t thread;
    uint8_t bytes; /* a bit for each byte of the word */
};

/* The latest reads and writes of one word, each by a different thread. */
struct word {
    uint64_t number; /* its address over WORD_BYTES, plus 1 */
    struct touch reads[REMEMBERED];
    struct touch writes[REMEMBERED];
};

/* The steps of a thread's nearest calls of each kind, in the direction that the log is read. */
struct calls {
    uint64_t acquired;
    uint64_t released;
};

struct reader {
    const struct run_result *result;
    struct sharing *sharing;
    struct lineage *lineage;
    struct calls *calls;
    GArray *words;
    uint32_t *slots; /* indexes in `words`, plus 1 */
    size_t slot_mask;
};

static bool is_between(uint64_t step, struct touch earlier, struct touch later)
{
    return step > earlier.step && step < later.step;
}

static void compare(const struct reader *reader, const struct touch *others, struct touch touch,
                    struct sharing *sharing)
{
    for (size_t i = 0; i < REMEMBERED; i++) {
        const struct touch earlier = others[i].step < touch.step ? others[i] : touch;
        const struct touch later = others[i].step < touch.step ? touch : others[i];
        if (!(earlier.bytes & later.bytes) || earlier.thread == later.thread ||
            lineage_orders(reader->lineage, earlier.thread, earlier.step - 1, later.thread,
                           later.step - 1))
            continue;
        sharing->is_shared = true;
        sharing->is_unguarded |=
            !is_between(reader->calls[earlier.thread].released, earlier, later) ||
            !is_between(reader->calls[later.thread].acquired, earlier, later);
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
static struct word *find_word(struct reader *reader, uint64_t number)
{
    size_t slot = hash_mix(0, number) & reader->slot_mask;
    for (; reader->slots[slot]; slot = (slot + 1) & reader->slot_mask) {
        struct word *word = &g_array_index(reader->words, struct word, reader->slots[slot] - 1);
        if (word->number == number)
            return word;
    }
    if (reader->words->len > reader->slot_mask / 2)
        return NULL;
    const struct word word = {.number = number};
    g_array_append_val(reader->words, word);
    reader->slots[slot] = reader->words->len;
    return &g_array_index(reader->words, struct word, reader->words->len - 1);
}

static void read_access(struct reader *reader, const struct event *event, uint64_t step)
{
    const struct visit *visit = &reader->result->visits[event->visit];
    const struct footprint footprint = footprint_in_run(reader->result, event);
    const bool writes = footprint.writes;
    for (uint64_t i = 0; i < footprint_words(footprint, MAX_ACCESS_WORDS); i++) {
        const struct touch touch = {step + 1, visit->thread, footprint_bytes(footprint, i)};
        struct word *word = find_word(reader, footprint.start / WORD_BYTES + i + 1);
        if (!word)
            return;
        compare(reader, word->writes, touch, &reader->sharing[event->visit]);
        if (writes)
            compare(reader, word->reads, touch, &reader->sharing[event->visit]);
        remember(writes ? word->writes : word->reads, touch);
    }
}

static void read_call(struct reader *reader, const struct visit *visit, uint64_t step)
{
    const uint32_t effects = operation_effects(visit->operation);
    if (effects & EFFECT_ACQUIRE && visit->operation != OP_THREAD_START)
        reader->calls[visit->thread].acquired = step + 1;
    if (effects & EFFECT_RELEASE || visit->operation == OP_COND_WAIT)
        reader->calls[visit->thread].released = step + 1;
}

static void read_step(struct reader *reader, uint64_t step)
{
    const struct event *event = run_event(reader->result, step);
    if (!event)
        return;
    const struct visit *visit = &reader->result->visits[event->visit];
    struct sharing *sharing = &reader->sharing[event->visit];
    if (!(operation_effects(visit->operation) & EFFECT_INSTRUCTION)) {
        read_call(reader, visit, step);
    } else if (site_aspect(visit->site) == ASPECT_BEFORE && visit->operation != OP_PAUSE) {
        sharing->addresses |= 1ULL << (hash_mix(0, event->object) >> 58);
        read_access(reader, event, step);
    }
}

/* Each access is compared with those before it and then, going backwards, with those after. */
static void read_log(struct reader *reader)
{
    const uint64_t first = run_first_step(reader->result);
    const uint64_t end = reader->result->totals.steps;
    for (uint64_t step = first; step < end; step++)
        read_step(reader, step);
    for (size_t i = 0; i < reader->words->len; i++) {
        struct word *word = &g_array_index(reader->words, struct word, i);
        *word = (struct word){.number = word->number};
    }
    for (size_t i = 0; i < reader->result->totals.threads; i++)
        reader->calls[i].acquired = reader->calls[i].released = 0;
    for (uint64_t step = end; step-- > first;)
        read_step(reader, step);
}

struct sharing *sharing_find(const struct run_result *result)
{
    const size_t slots = 4UL << g_bit_storage(result->totals.steps - run_first_step(result));
    struct reader reader = {.result = result,
                            .sharing = g_new0(struct sharing, result->totals.visits),
                            .lineage = lineage_new(),
                            .calls = g_new0(struct calls, result->totals.threads),
                            .words = g_array_new(FALSE, FALSE, sizeof(struct word)),
                            .slots = g_new0(uint32_t, slots),
                            .slot_mask = slots - 1};
    lineage_read(reader.lineage, result);
    read_log(&reader);
    lineage_free(reader.lineage);
    g_free(reader.calls);
    g_free(reader.slots);
    g_array_unref(reader.words);
    return reader.sharing;
}
