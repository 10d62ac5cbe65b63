#include "search/search.h"
#include "search/tally.h"
#include "search_record.h"

enum { X = 0x1000, FAULTS = ASPECT_INJECTOR, OTHER_FAULTS = ASPECT_INJECTOR + 1 };

static struct record record;
static struct search *search;
static struct run_plan plan;

static void set_up(void)
{
    record_start(&record, 3);
}

static void tear_down(void)
{
    search_free(search);
}

TestSuite(search_plans, .init = set_up, .fini = tear_down);

static void start(struct search_settings settings)
{
    search_free(search);
    search = search_new(&settings, NULL);
    cr_assert_not_null(search);
}

/* Every run gives the same record. */
static void next_run(void)
{
    search_plan(search, 0, &plan);
    search_learn(search, 0, &record.result);
}

static uint64_t hash_plan(void)
{
    uint64_t sum = hash_mix(plan.picker.kind, plan.picker.seed);
    for (size_t i = 0; i < plan.count; i++) {
        const struct intervention *entry = &plan.interventions[i];
        const uint64_t fields[] = {entry->at.site,    entry->at.thread,    entry->at.occurrence,
                                   entry->until.site, entry->until.thread, entry->until.occurrence,
                                   entry->action,     entry->value};
        uint64_t hash = 1;
        for (size_t k = 0; k < G_N_ELEMENTS(fields); k++)
            hash = hash_mix(hash, fields[k]);
        sum += hash;
    }
    return sum;
}

static void record_small_program(void)
{
    for (uint64_t i = 0; i < 40; i++)
        record_access(&record, 1 + i % 2, 10 + i % 5, i % 3 ? OP_LOAD : OP_STORE, X);
    record_choices(&record, 1, site_at(FAULTS, 50), 20, 4);
}

static uint64_t hash_search(uint64_t seed)
{
    uint64_t hash = 0;
    start((struct search_settings){.seed = seed});
    for (int i = 0; i < 300; i++) {
        next_run();
        hash = hash_mix(hash, hash_plan());
    }
    return hash;
}

Test(search_plans, one_seed_gives_one_search)
{
    record_small_program();
    cr_assert_eq(hash_search(1), hash_search(1));
    cr_assert_neq(hash_search(1), hash_search(2));
}

Test(search_plans, no_plan_comes_twice_within_a_shard_or_across_shards)
{
    static struct recent seen;
    unsigned undisturbed_runs = 0; /* each shard has one */
    record_small_program();
    for (unsigned shard = 0; shard < 3; shard++) {
        start((struct search_settings){.seed = shard / 2, .shard = shard, .shards = 3});
        for (int i = 0; i < 700; i++) {
            next_run();
            const bool undisturbed = plan.count == 0 && plan.picker.kind == PICKER_NONE;
            cr_assert(undisturbed ? undisturbed_runs++ == shard : recent_add(&seen, hash_plan()),
                      "shard %u repeats at run %d, with %zu interventions", shard, i, plan.count);
        }
    }
}

Test(search_plans, jobs_in_flight_have_different_plans)
{
    static struct recent seen;
    record_small_program();
    start((struct search_settings){.jobs = 8});
    for (int round = 0; round < 20; round++) {
        for (unsigned job = 0; job < 8; job++) {
            search_plan(search, job, &plan);
            cr_assert(recent_add(&seen, hash_plan()));
        }
        for (unsigned job = 8; job-- > 0;)
            search_learn(search, job, &record.result);
    }
}

Test(search_plans, an_unknown_strategy_is_refused_with_the_known_ones)
{
    g_autoptr(GError) error = NULL;
    cr_assert_null(search_new(&(struct search_settings){.strategies = WORDS("luck")}, &error));
    assert_contains(error->message, "'luck'");
    assert_contains(error->message, "reverse");
}

Test(search_plans, holds_favour_a_rare_site_and_skip_an_uncontested_one)
{
    for (int i = 0; i < 5000; i++)
        record_access(&record, 1, 10, OP_LOAD, X);
    record_access(&record, 1, 11, OP_LOAD, X);
    record_visit(&record, 2, site_at(ASPECT_BEFORE, 12), OP_LOAD)->contested = 0;
    start((struct search_settings){.strategies = WORDS("holds")});
    unsigned rare = 0, last = 0;
    for (int run = 0; run < 100; run++) {
        next_run();
        for (size_t i = 0; i < plan.count; i++) {
            const struct place *at = &plan.interventions[i].at;
            cr_assert_neq(site_address(at->site), 12);
            rare += site_address(at->site) == 11;
            last += at->occurrence == 5000;
        }
    }
    cr_assert_geq(rare, 50);
    cr_assert_geq(last, 10);
}

Test(search_plans, a_site_seen_once_is_not_forgotten)
{
    record_access(&record, 1, 10, OP_LOAD, X);
    start((struct search_settings){.strategies = WORDS("holds")});
    next_run();
    record_start(&record, 3);
    next_run();
    next_run();
    cr_assert_eq(plan.count, 1);
    cr_assert_eq(site_address(plan.interventions[0].at.site), 10);
}

Test(search_plans, faults_are_fair_between_injectors_and_cover_every_scale)
{
    enum { MOST = 60000 };
    for (uint64_t site = 100; site < 600; site++)
        record_choices(&record, 1, site_at(FAULTS, site), 3, 2);
    record_choices(&record, 2, site_at(OTHER_FAULTS, 50), 1, MOST + 1);
    start((struct search_settings){.strategies = WORDS("faults")});
    unsigned small = 0, middling = 0, largest = 0, several = 0;
    for (int run = 0; run < 200; run++) {
        next_run();
        several += plan.count > 3;
        for (size_t i = 0; i < plan.count; i++) {
            const struct intervention *fault = &plan.interventions[i];
            const bool sized = site_aspect(fault->at.site) == OTHER_FAULTS;
            cr_assert(fault->value >= 1 && fault->value <= (sized ? MOST : 1));
            cr_assert_neq(fault->at.occurrence, OCCURRENCE_ANY);
            small += sized && fault->value < 100;
            middling += sized && fault->value > 5000 && fault->value < MOST;
            largest += fault->value == MOST;
        }
    }
    cr_assert(small >= 8 && middling >= 20 && largest >= 20, "%u %u %u", small, middling, largest);
    cr_assert_geq(several, 40);
}

static bool is_swept(void)
{
    struct search_summary summary;
    search_summarize(search, &summary);
    return summary.swept;
}

Test(search_plans, a_sweep_tries_each_choice_once_and_alone)
{
    unsigned tried[2][4][3] = {0};
    record_choices(&record, 1, site_at(FAULTS, 0), 3, 3);
    record_choices(&record, 2, site_at(FAULTS, 1), 1, 2);
    record_choices(&record, 2, site_at(OTHER_FAULTS, 2), 9, 2);
    start((struct search_settings){.sweep_injectors = 1});
    for (int run = 0; !is_swept(); run++) {
        cr_assert_lt(run, 20);
        next_run();
        for (size_t i = 0; i < plan.count; i++) {
            const struct intervention *fault = &plan.interventions[i];
            if (site_aspect(fault->at.site) != FAULTS)
                continue;
            cr_assert_eq(plan.count, 1);
            tried[site_address(fault->at.site)][fault->at.occurrence][fault->value]++;
        }
    }
    const unsigned expected[2][4][3] = {{{0}, {0, 1, 1}, {0, 1, 1}, {0, 1, 1}}, {{0}, {0, 1}}};
    cr_assert_arr_eq(tried, expected, sizeof tried);
}

Test(search_plans, a_near_schedule_is_tried_first_as_it_is)
{
    const struct intervention hold = {
        {site_at(ASPECT_AFTER, 7), THREAD_ROOT, 3}, {.site = SITE_NONE}, ACTION_HOLD, 0};
    GArray *near = g_array_append_val(g_array_new(FALSE, FALSE, sizeof hold), hold);
    start((struct search_settings){.near = near});
    g_array_unref(near);
    next_run();
    cr_assert_eq(plan.count, 1);
    cr_assert_arr_eq(plan.interventions, &hold, sizeof hold);
}

Test(search_plans, the_summary_says_when_nothing_new_turns_up)
{
    struct search_summary summary;
    record_small_program();
    start((struct search_settings){0});
    next_run();
    search_summarize(search, &summary);
    cr_assert(summary.still_finding);
    for (int i = 0; i < 200; i++)
        next_run();
    search_summarize(search, &summary);
    cr_assert_not(summary.still_finding);
    cr_assert_eq(summary.distinct_schedules, 1);
}

Test(search_plans, distinct_counts_are_close_at_every_scale)
{
    static struct distinct distinct;
    for (uint64_t count = 1, check = 1; count <= 1000000; count++) {
        distinct_add(&distinct, count);
        distinct_add(&distinct, (count + 1) / 2);
        if (count == check) {
            cr_assert_float_eq((double)distinct_count(&distinct) / (double)count, 1, 0.05);
            check *= 10;
        }
    }
}
