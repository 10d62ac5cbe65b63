/* Shares the runs out among the strategies, by fair queueing: each is due again after what its runs
 * cost, divided by its share. Cost is counted in events, not in time, so that one seed gives one
 * search. */
#include "search.h"

#include "base/message.h"
#include "strategy.h"
#include "tally.h"

/* Of two that are due together, the earlier goes first. */
static const struct strategy *const strategies[] = {
    &near_strategy,   &sweep_strategy, &stagger_strategy, &shallow_strategy, &reverse_strategy,
    &faults_strategy, &holds_strategy, &sample_strategy,  &branch_strategy,  &longest_strategy,
};

enum {
    STRATEGY_COUNT = G_N_ELEMENTS(strategies),
    /* A run and a change of thread, each as a number of events. */
    RUN_COST = 4000,
    SWITCH_COST = 40,
    /* A log keeps the end of a run. Where that is not all, one run in this many keeps more. */
    LONG_LOG_PERIOD = 8,
    /* Plans dropped for being repeats before one is let through. */
    MAX_REPEATS = 16,
    /* It is still finding if a new ordering came within this many runs, or the last tenth. */
    QUIET_RUNS = 100
};

struct member {
    const struct strategy *strategy;
    void *state;
    double last; /* the clock when it last planned */
    double due;
    double cost; /* a moving average over its runs */
};

struct job {
    struct draft draft;
    struct analyser *analyser;
    struct member *author; /* NULL for a plan that no strategy made */
};

struct search {
    GMutex lock;
    struct knowledge knowledge;
    struct member members[STRATEGY_COUNT];
    unsigned member_count;
    double clock;
    unsigned shard;
    unsigned shards;
    struct job *jobs;
    unsigned job_count;
    uint64_t runs;
    uint64_t last_new_run;
    bool sweeps;
    bool overflows; /* the latest run was too long for the usual log */
    struct recent plans;
    struct recent orderings;
    struct distinct schedules;
};

static bool check_name(const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (g_str_equal(name, strategies[i]->name))
            return true;
        g_string_append_printf(known, "%s%s", i ? ", " : "", strategies[i]->name);
    }
    return fail(error, "there is no strategy named '%s'; choose from %s", name, known->str);
}

struct search *search_new(const struct search_settings *settings, GError **error)
{
    const char *const *names = settings->strategies;
    for (size_t i = 0; names && names[i]; i++)
        if (!check_name(names[i], error))
            return NULL;
    struct search *search = g_new0(struct search, 1);
    g_mutex_init(&search->lock);
    search->shard = settings->shard;
    search->shards = MAX(settings->shards, 1);
    search->knowledge.profile = profile_new();
    search->knowledge.random = hash_mix(settings->seed, (uint64_t)settings->shard << 32);
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const struct strategy *strategy = strategies[i];
        if (names && !g_strv_contains(names, strategy->name))
            continue;
        search->members[search->member_count++] = (struct member){
            strategy, strategy->create ? strategy->create(settings) : NULL, 0, 0, RUN_COST};
        search->sweeps |= strategy == &sweep_strategy && settings->sweep_injectors;
    }
    search->job_count = MAX(settings->jobs, 1);
    search->jobs = g_new0(struct job, search->job_count);
    for (unsigned i = 0; i < search->job_count; i++) {
        search->jobs[i].analyser = analyser_new();
        search->jobs[i].draft.interventions =
            g_array_new(FALSE, FALSE, sizeof(struct intervention));
    }
    return search;
}

void search_free(struct search *search)
{
    if (!search)
        return;
    for (unsigned i = 0; i < search->member_count; i++)
        if (search->members[i].strategy->destroy)
            search->members[i].strategy->destroy(search->members[i].state);
    for (unsigned i = 0; i < search->job_count; i++) {
        g_array_unref(search->jobs[i].draft.interventions);
        analyser_free(search->jobs[i].analyser);
    }
    g_free(search->jobs);
    profile_free(search->knowledge.profile);
    g_mutex_clear(&search->lock);
    g_free(search);
}

/* The strategy whose turn it is, or NULL if none has anything to try. */
static struct member *next_member(struct search *search)
{
    struct member *next = NULL;
    for (unsigned i = 0; i < search->member_count; i++) {
        struct member *member = &search->members[i];
        const unsigned share = member->strategy->share(member->state, &search->knowledge);
        /* An idle strategy saves nothing up. */
        if (share == 0) {
            member->last = search->clock;
            continue;
        }
        member->due = MAX(member->last + member->cost / share, search->clock);
        if (!next || member->due < next->due)
            next = member;
    }
    return next;
}

/* Leaves out module ids, which differ from shard to shard. */
static uint64_t hash_place(uint64_t hash, const struct place *place)
{
    hash = hash_mix(hash, site_make(0, site_aspect(place->site), site_address(place->site)));
    return hash_mix(hash, (uint64_t)place->thread << 32 | place->occurrence);
}

/* The order of a plan's interventions means nothing, so their hashes are summed. */
static uint64_t hash_draft(const struct draft *draft)
{
    uint64_t sum = draft->picker.kind;
    for (uint32_t i = 0; i < draft->picker.route.length; i++)
        sum = hash_mix(sum, draft->picker.route.legs[i].seed);
    for (guint i = 0; i < draft->interventions->len; i++) {
        const struct intervention *entry =
            &g_array_index(draft->interventions, struct intervention, i);
        const uint64_t what = hash_mix(0, (uint64_t)entry->action << 32 | entry->value);
        sum += hash_place(hash_place(what, &entry->at), &entry->until);
    }
    return random_next(&sum);
}

static void clear_draft(struct draft *draft)
{
    *draft = (struct draft){.interventions = g_array_set_size(draft->interventions, 0)};
}

/* A plan belongs to the shard that its hash names, so shards are disjoint whatever their seeds. */
static void choose_plan(struct search *search, struct job *job)
{
    unsigned repeats = 0;
    for (uint64_t tries = 0; tries < (uint64_t)search->shards * 1000; tries++) {
        struct member *member = next_member(search);
        if (!member)
            break;
        clear_draft(&job->draft);
        job->author = member;
        member->strategy->plan(member->state, &search->knowledge, &job->draft);
        search->clock = member->last = member->due;
        const uint64_t hash = hash_draft(&job->draft);
        if (!job->draft.essential && hash % search->shards != search->shard)
            continue;
        if (recent_add(&search->plans, hash) || job->draft.essential || ++repeats == MAX_REPEATS)
            return;
    }
    clear_draft(&job->draft);
    job->author = NULL;
}

void search_plan(struct search *search, unsigned job, struct run_plan *plan)
{
    const struct draft *draft = &search->jobs[job].draft;
    g_mutex_lock(&search->lock);
    choose_plan(search, &search->jobs[job]);
    const bool long_log = ++search->knowledge.plans % LONG_LOG_PERIOD == 2 && search->overflows;
    g_mutex_unlock(&search->lock);
    plan->interventions = (const struct intervention *)(void *)draft->interventions->data;
    plan->count = draft->interventions->len;
    plan->picker = draft->picker;
    plan->log_capacity = long_log ? MAX_EVENTS : ANALYSIS_LOG_CAPACITY;
}

void search_learn(struct search *search, unsigned job_index, const struct run_result *result)
{
    struct job *job = &search->jobs[job_index];
    struct lesson lesson = {
        .result = result, .analysis = analyse(job->analyser, result), .draft = &job->draft};
    g_mutex_lock(&search->lock);
    search->runs++;
    search->overflows = result->totals.steps > ANALYSIS_LOG_CAPACITY;
    distinct_add(&search->schedules, result->totals.digest);
    if (recent_add(&search->orderings, lesson.analysis->ordering))
        search->last_new_run = search->runs;
    lesson.reached_more =
        profile_learn(search->knowledge.profile, result, &search->knowledge.random);
    profile_learn_sharing(search->knowledge.profile, lesson.analysis);
    for (unsigned i = 0; i < search->member_count; i++) {
        struct member *member = &search->members[i];
        lesson.own = member == job->author;
        if (member->strategy->learn)
            member->strategy->learn(member->state, &search->knowledge, &lesson);
    }
    if (job->author) {
        const double cost =
            RUN_COST + (double)result->totals.steps + SWITCH_COST * (double)result->totals.fired;
        job->author->cost += (cost - job->author->cost) / 16;
    }
    g_mutex_unlock(&search->lock);
}

void search_summarize(struct search *search, struct search_summary *summary)
{
    g_mutex_lock(&search->lock);
    const uint64_t quiet = search->runs - search->last_new_run;
    *summary = (struct search_summary){
        .distinct_schedules = MIN(distinct_count(&search->schedules), search->runs),
        .still_finding = quiet < MAX(QUIET_RUNS, search->runs / 10),
        .swept = search->sweeps && search->runs > 0 && search->knowledge.being_swept == 0};
    g_mutex_unlock(&search->lock);
}
