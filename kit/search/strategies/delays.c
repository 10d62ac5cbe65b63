#include "delays.h"

/* What one unit of a delaying injector's value stands for, in nanoseconds. */
enum { DELAY_UNIT = 1000 * 1000 };

static uint64_t units_past(uint64_t nanoseconds)
{
    return nanoseconds / DELAY_UNIT + 1;
}

/* That of the mildest injector that will do; 0 if there is none. */
static unsigned group_to_delay(const struct knowledge *knowledge, uint64_t nanoseconds)
{
    unsigned best = 0;
    for (unsigned group = ASPECT_INJECTOR; group < GROUP_COUNT; group++) {
        const uint32_t sizes = profile_alternatives(knowledge->profile, group);
        if (group_is_among(group, knowledge->delaying) && sizes > units_past(nanoseconds) &&
            (!best || sizes < profile_alternatives(knowledge->profile, best)))
            best = group;
    }
    return best;
}

bool delay_is_possible(const struct knowledge *knowledge, uint64_t nanoseconds)
{
    return group_to_delay(knowledge, nanoseconds) != 0;
}

bool meeting_can_be_reversed(const struct knowledge *knowledge, const struct meeting *meeting)
{
    return !meeting->is_alone || (meeting->lapse && delay_is_possible(knowledge, meeting->lapse));
}

/* If it is a delay in the draft that makes `thread` come so late, shortens that one instead, since
 * a run's delays share a budget. Returns what is left of `lapse`. */
static uint64_t hasten(struct draft *draft, const struct knowledge *knowledge, uint32_t thread,
                       uint64_t lapse)
{
    const uint64_t units = lapse / DELAY_UNIT;
    for (guint i = draft->interventions->len; i-- > 0;) {
        struct intervention *entry = &g_array_index(draft->interventions, struct intervention, i);
        if (entry->at.thread == thread && entry->value > units &&
            group_is_among(site_aspect(entry->at.site), knowledge->delaying)) {
            entry->value -= (uint32_t)units;
            return lapse % DELAY_UNIT;
        }
    }
    return lapse;
}

void draft_delay_as(struct draft *draft, struct knowledge *knowledge, const struct meeting *meeting,
                    bool is_longest)
{
    if (!meeting->lapse)
        return;
    const uint64_t lapse = hasten(draft, knowledge, meeting->until.thread, meeting->lapse);
    const unsigned group = group_to_delay(knowledge, lapse);
    if (!group)
        return;
    const uint32_t most = profile_alternatives(knowledge->profile, group) - 1;
    draft_value(draft,
                profile_same_moment(knowledge->profile, meeting->hold, meeting->visits, group),
                is_longest ? most : (uint32_t)units_past(lapse));
}

/* The later thread may have more to wait for before it does harm, so half of the delays are as long
 * as can be. */
void draft_delay(struct draft *draft, struct knowledge *knowledge, const struct meeting *meeting)
{
    draft_delay_as(draft, knowledge, meeting, meeting->lapse && coin(knowledge));
}

bool delays_happened(const struct knowledge *knowledge, const struct run_result *result)
{
    for (uint32_t i = 0; i < result->totals.fired; i++)
        if (group_is_among(site_aspect(result->fired[i].intervention.at.site), knowledge->delaying))
            return true;
    return false;
}
