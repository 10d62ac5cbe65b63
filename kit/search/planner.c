/* Shares the runs out among the strategies, by fair queueing: each is due again after what its runs
 * cost, divided by its share. Cost is counted in events, not in time, so that one seed gives one
 * search. */
#include "planner.h"

#include "base/message.h"
#include "protocol/shared.h"
#include "strategy.h"
#include "tally.h"

extern const struct strategy *const __start_jostle_strategies[];
extern const struct strategy *const __stop_jostle_strategies[];

enum {
    /* Starting a run, and a change of thread, take about as long as this many events. */
    RUN_COST = 4000,
    SWITCH_COST = 40,
    MOST_SURCHARGE = 100, /* percent */
    /* A strategy's cost is averaged over about this many runs, so one long run does not stop it. */
    COST_MEMORY = 16,
    /* A log keeps the end of a run. Where that is not all, one run in this many keeps more, which
     * takes about this many times as long to analyse. The second run is the first to do so. */
    LONG_LOG_PERIOD = 8,
    FIRST_LONG_LOG = 2,
    /* After this many repeated plans in a row, the strategies are taken to have nothing new. */
    MAX_REPEATS = 16,
    /* One plan in `shards` is this shard's, so missing this many times more means there is none. */
    TRIES_PER_SHARD = 1000,
    /* It is still finding if a new ordering came within this many runs, or the last tenth. */
    QUIET_RUNS = 100,
    QUIET_FRACTION = 10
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

struct planner {
    GMutex lock;
    struct knowledge knowledge;
    struct member *members;
    unsigned member_count;
    double clock;
    unsigned shard;
    unsigned shards;
    struct job *jobs;
    unsigned job_count;
    uint64_t runs;
    uint64_t last_new_run;
    bool overflows; /* the latest run was too long for the usual log */
    struct recent plans;
    struct recent orderings;
    struct distinct schedules;
};

static gint compare_strategies(gconstpointer a, gconstpointer b)
{
    const struct strategy *left = *(const struct strategy *const *)a;
    const struct strategy *right = *(const struct strategy *const *)b;
    const int order = (int)right->precedence - (int)left->precedence;
    return order ? order : strcmp(left->name, right->name);
}

/* In order of precedence, whatever order the linker chose. */
static GPtrArray *list_strategies(void)
{
    GPtrArray *all = g_ptr_array_new();
    const size_t count =
        ((uintptr_t)__stop_jostle_strategies - (uintptr_t)__start_jostle_strategies) /
        sizeof(void *);
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(all, (void *)__start_jostle_strategies[i]);
    g_ptr_array_sort(all, compare_strategies);
    return all;
}

static bool check_name(const GPtrArray *strategies, const char *name, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (guint i = 0; i < strategies->len; i++) {
        const struct strategy *strategy = strategies->pdata[i];
        if (g_str_equal(name, strategy->name))
            return true;
        g_string_append_printf(known, "%s%s", i ? ", " : "", strategy->name);
    }
    return fail(error, "there is no strategy named '%s'; choose from %s", name, known->str);
}

/* Those that synchronisation or the clock ordered are seldom worth a run. */
static uint32_t count_open_conflicts(const struct analysis *analysis)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < analysis->conflict_count; i++)
        count += analysis->conflicts[i].grade < GRADE_TIMED;
    return count;
}

struct planner *planner_new(const struct search_settings *settings, GError **error)
{
    const char *const *names = settings->strategies;
    g_autoptr(GPtrArray) strategies = list_strategies();
    for (size_t i = 0; names && names[i]; i++)
        if (!check_name(strategies, names[i], error))
            return NULL;
    struct planner *planner = g_new0(struct planner, 1);
    g_mutex_init(&planner->lock);
    planner->shard = settings->shard;
    planner->shards = MAX(settings->shards, 1);
    planner->knowledge.profile = profile_new();
    planner->knowledge.opening =
        (settings->has_all_injectors ? UINT32_MAX : settings->named_injectors) &
        ~(settings->sweep_injectors | settings->buffering_injectors | settings->delaying_injectors);
    planner->knowledge.aimed = settings->buffering_injectors;
    planner->knowledge.delaying = settings->delaying_injectors;
    planner->knowledge.named = settings->named_injectors;
    planner->knowledge.random = hash_mix(settings->seed, (uint64_t)settings->shard << 32);
    planner->members = g_new(struct member, strategies->len);
    for (guint i = 0; i < strategies->len; i++) {
        const struct strategy *strategy = strategies->pdata[i];
        if (names && !g_strv_contains(names, strategy->name))
            continue;
        planner->members[planner->member_count++] = (struct member){
            strategy, strategy->create ? strategy->create(settings) : NULL, 0, 0, RUN_COST};
    }
    planner->job_count = MAX(settings->jobs, 1);
    planner->jobs = g_new0(struct job, planner->job_count);
    for (unsigned i = 0; i < planner->job_count; i++) {
        planner->jobs[i].analyser = analyser_new();
        planner->jobs[i].draft.interventions =
            g_array_new(FALSE, FALSE, sizeof(struct intervention));
    }
    return planner;
}

void planner_free(struct planner *planner)
{
    if (!planner)
        return;
    for (unsigned i = 0; i < planner->member_count; i++)
        if (planner->members[i].strategy->destroy)
            planner->members[i].strategy->destroy(planner->members[i].state);
    for (unsigned i = 0; i < planner->job_count; i++) {
        g_array_unref(planner->jobs[i].draft.interventions);
        analyser_free(planner->jobs[i].analyser);
    }
    g_free(planner->jobs);
    g_free(planner->members);
    profile_free(planner->knowledge.profile);
    g_mutex_clear(&planner->lock);
    g_free(planner);
}

/* The strategy whose turn it is, or NULL if none has anything to try. */
static struct member *next_member(struct planner *planner)
{
    struct member *next = NULL;
    for (unsigned i = 0; i < planner->member_count; i++) {
        struct member *member = &planner->members[i];
        const unsigned share = member->strategy->share(member->state, &planner->knowledge);
        /* A strategy with nothing to try gains no credit to spend later. */
        if (share == 0) {
            member->last = planner->clock;
            continue;
        }
        member->due = MAX(member->last + member->cost / share, planner->clock);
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
    uint64_t sum = hash_mix(draft->picker.kind, draft->picker.seed);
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
static void choose_plan(struct planner *planner, struct job *job)
{
    unsigned repeats = 0;
    for (uint64_t tries = 0; tries < (uint64_t)planner->shards * TRIES_PER_SHARD; tries++) {
        struct member *member = next_member(planner);
        if (!member)
            break;
        clear_draft(&job->draft);
        job->author = member;
        member->strategy->plan(member->state, &planner->knowledge, &job->draft);
        planner->clock = member->last = member->due;
        const uint64_t hash = hash_draft(&job->draft);
        if (!job->draft.essential && hash % planner->shards != planner->shard)
            continue;
        if (recent_add(&planner->plans, hash) || job->draft.essential || ++repeats == MAX_REPEATS)
            return;
    }
    clear_draft(&job->draft);
    job->author = NULL;
}

void planner_plan(struct planner *planner, unsigned job, site_key shortcut, struct run_plan *plan)
{
    const struct draft *draft = &planner->jobs[job].draft;
    g_mutex_lock(&planner->lock);
    choose_plan(planner, &planner->jobs[job]);
    if (shortcut)
        draft_value(&planner->jobs[job].draft, (struct place){shortcut, THREAD_ANY, OCCURRENCE_ANY},
                    1);
    const bool long_log =
        ++planner->knowledge.plans % LONG_LOG_PERIOD == FIRST_LONG_LOG && planner->overflows;
    g_mutex_unlock(&planner->lock);
    plan->interventions = (const struct intervention *)(void *)draft->interventions->data;
    plan->count = draft->interventions->len;
    plan->picker = draft->picker;
    plan->log_capacity = long_log ? MAX_EVENTS : ANALYSIS_LOG_CAPACITY;
}

/* Every plan that built on this run would pay for its faults again, though they led nowhere. */
static bool is_dead_weight(const struct lesson *lesson)
{
    return lesson->result->totals.surcharge > MOST_SURCHARGE && !lesson->reached_more;
}

const struct analysis *planner_learn(struct planner *planner, unsigned job_index,
                                     const struct run_result *result)
{
    struct job *job = &planner->jobs[job_index];
    struct lesson lesson = {
        .result = result, .analysis = analyse(job->analyser, result), .draft = &job->draft};
    g_mutex_lock(&planner->lock);
    planner->runs++;
    planner->overflows = result->totals.steps > ANALYSIS_LOG_CAPACITY;
    distinct_add(&planner->schedules, result->totals.digest);
    if (recent_add(&planner->orderings, lesson.analysis->ordering))
        planner->last_new_run = planner->runs;
    const uint32_t conflicts = count_open_conflicts(lesson.analysis);
    planner->knowledge.conflicts = MAX(planner->knowledge.conflicts, conflicts);
    lesson.reached_more =
        profile_learn(planner->knowledge.profile, result, &planner->knowledge.random);
    profile_learn_sharing(planner->knowledge.profile, lesson.analysis);
    for (unsigned i = 0; i < planner->member_count; i++) {
        struct member *member = &planner->members[i];
        lesson.own = member == job->author;
        if (member->strategy->learn && (lesson.own || !is_dead_weight(&lesson)))
            member->strategy->learn(member->state, &planner->knowledge, &lesson);
    }
    if (job->author) {
        const struct run_totals *totals = &result->totals;
        const double cost =
            (RUN_COST + (double)totals->steps) * (1 + (double)totals->surcharge / 100) +
            SWITCH_COST * (double)totals->fired;
        job->author->cost += (cost - job->author->cost) / COST_MEMORY;
    }
    g_mutex_unlock(&planner->lock);
    return lesson.analysis;
}

void planner_summarize(struct planner *planner, struct search_summary *summary)
{
    g_mutex_lock(&planner->lock);
    const uint64_t quiet = planner->runs - planner->last_new_run;
    *summary = (struct search_summary){
        .distinct_schedules = MIN(distinct_count(&planner->schedules), planner->runs),
        .still_finding = quiet < MAX(QUIET_RUNS, planner->runs / QUIET_FRACTION),
        .swept = planner->knowledge.swept};
    g_mutex_unlock(&planner->lock);
}
