#include "collection.h"

void collection_clear(struct collection *collection)
{
    collection->conflict_count = collection->feature_count = 0;
    memset(collection->conflict_slots, 0, sizeof collection->conflict_slots);
    memset(collection->feature_slots, 0, sizeof collection->feature_slots);
}

void collect_conflict(struct collection *collection, site_key earlier, site_key later,
                      enum conflict_grade grade, struct pair pair)
{
    uint64_t at = hash_mix(hash_mix(0, earlier), later);
    uint16_t *slot;
    for (; *(slot = &collection->conflict_slots[at % (2 * MAX_CONFLICTS)]); at++) {
        struct conflict *known = &collection->conflicts[*slot - 1];
        if (known->earlier != earlier || known->later != later)
            continue;
        if (grade < known->grade)
            collection->firsts[*slot - 1] = pair;
        if (grade <= known->grade) {
            collection->lasts[*slot - 1] = pair;
            known->grade = grade;
        }
        return;
    }
    /* The second half of the room is kept for the better grades. */
    const uint32_t index = collection->conflict_count;
    if (index >= (grade >= GRADE_TIMED ? MAX_CONFLICTS / 2 : MAX_CONFLICTS))
        return;
    *slot = (uint16_t)++collection->conflict_count;
    collection->conflicts[index].earlier = earlier;
    collection->conflicts[index].later = later;
    collection->conflicts[index].grade = grade;
    collection->firsts[index] = collection->lasts[index] = pair;
}

void collect_feature(struct collection *collection, uint64_t hash, uint64_t step)
{
    uint16_t *slot;
    for (uint64_t at = hash; *(slot = &collection->feature_slots[at % (2 * MAX_FEATURES)]); at++)
        if (collection->features[*slot - 1].hash == hash)
            return;
    if (collection->feature_count == MAX_FEATURES)
        return;
    *slot = (uint16_t)++collection->feature_count;
    collection->features[*slot - 1] = (struct feature){hash, step};
}

static struct meeting meeting_of(const struct run_result *result, struct pair pair)
{
    const uint64_t before = run_first_step(result) - 1;
    return meeting_between(result, before + pair.hold,
                           pair.until ? before + pair.until : NO_LATER_STEP, pair.guard,
                           pair.timed);
}

void collection_finish(struct collection *collection, const struct run_result *result,
                       struct analysis *analysis)
{
    for (uint32_t i = 0; i < collection->conflict_count; i++) {
        struct conflict *conflict = &collection->conflicts[i];
        const struct pair first = collection->firsts[i];
        const struct event *later =
            first.until ? run_event(result, run_first_step(result) + first.until - 1) : NULL;
        conflict->frees = later && result->visits[later->visit].operation == OP_FREE;
        conflict->reads = first.reads;
        conflict->closes_cycle = first.closes_cycle;
        conflict->first = meeting_of(result, first);
        conflict->last = meeting_of(result, collection->lasts[i]);
    }
    analysis->conflicts = collection->conflicts;
    analysis->conflict_count = collection->conflict_count;
    analysis->features = collection->features;
    analysis->feature_count = collection->feature_count;
}
