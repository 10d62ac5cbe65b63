/* Opens many windows in one run. It draws some of the sites at which a hold would reverse a
 * conflict, and kit/runtime/pickers/linger.c holds every thread at them, again and again. Where
 * there are hundreds of conflicts, each in a loop, that is far quicker than one reversal a run.
 *
 * Invariant: every such site that a run has shown can be drawn, and those that run rarely most. */
#include "search/strategy.h"

enum {
    /* Bounds the memory. With more, a picker's set of sites would be too full to tell them apart.
     */
    MAX_SITES = 1 << 10,
    /* A plan draws a half, a quarter or an eighth of the sites, since one hold can end another. */
    DENSITIES = 3,
    /* A site is the best of this many drawn at random. */
    RIVALS = 2
};

struct window {
    site_key site;
    uint32_t staleness;
};

struct linger {
    struct site_set known;
    uint32_t count;
    struct window windows[MAX_SITES];
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct linger, 1);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct linger *linger = state;
    if (linger->count == 0)
        return 0;
    return MAX(knowledge->plans < 2 * SHALLOW_PLANS ? SHARE_LARGE / 2 : 2 * SHARE_EVEN,
               share_by_conflicts(knowledge));
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct linger *linger = state;
    draft_picker(draft, knowledge, PICKER_LINGER);
    const uint32_t draws = linger->count >> (1 + random_below(&knowledge->random, DENSITIES));
    for (uint32_t i = 0; i <= draws; i++) {
        struct window *best = NULL;
        for (unsigned k = 0; k < RIVALS; k++) {
            struct window *window =
                &linger->windows[random_below(&knowledge->random, linger->count)];
            best = !best || window->staleness < best->staleness ? window : best;
        }
        site_set_add(&draft->picker.held, best->site);
    }
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    (void)knowledge;
    struct linger *linger = state;
    for (uint32_t i = 0; i < lesson->analysis->conflict_count && linger->count < MAX_SITES; i++) {
        const struct conflict *conflict = &lesson->analysis->conflicts[i];
        const site_key site = site_of_one_aspect(conflict->first.hold.site);
        if (conflict->first.is_alone || site_set_has(&linger->known, site))
            continue;
        site_set_add(&linger->known, site);
        linger->windows[linger->count++] = (struct window){
            site, (2 + conflict->grade) * (2 + g_bit_storage(conflict->first.visits))};
    }
}

STRATEGY(linger) = {
    .name = "linger",
    .precedence = PRECEDENCE_AIMED,
    .create = create,
    .destroy = g_free,
    .share = share,
    .plan = plan,
    .learn = learn,
};
