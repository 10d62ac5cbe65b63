/* Shares the runs out among the strategies, by fair queueing: each is due again after what its runs
 * cost, divided by its share. Cost is counted in events, not in time, so that one seed gives one
 * search. */
#include "search.h"

#include "base/message.h"
#include "plans/shortcut.h"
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

struct search {
    GMutex lock;
    struct knowledge knowledge;
    struct shortcut shortcut;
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

uint32_t search_delaying_injectors(const struct target *target)
{
    uint32_t bits = 0;
    for (guint i = 0; i < MIN(target->injectors->len, MAX_INJECTORS); i++) {
        const char *name = g_array_index(target->injectors, struct injector_use, i).name;
        bits |= (uint32_t)(g_str_equal(name, "delay") || g_str_equal(name, "stall")) << i;
    }
    return bits;
}

/* Those that synchronisation or the clock ordered are seldom worth a run. */
static uint32_t count_open_conflicts(const struct analysis *analysis)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < analysis->conflict_count; i++)
        count += analysis->conflicts[i].grade < GRADE_TIMED;
    return count;
}

struct search *search_new(const struct search_settings *settings, GError **error)
{
    const char *const *names = settings->strategies;
    g_autoptr(GPtrArray) strategies = list_strategies();
    for (size_t i = 0; names && names[i]; i++)
        if (!check_name(strategies, names[i], error))
            return NULL;
    struct search *search = g_new0(struct search, 1);
    g_mutex_init(&search->lock);
    search->shard = settings->shard;
    search->shards = MAX(settings->shards, 1);
    search->knowledge.profile = profile_new();
    search->knowledge.opening =
        (settings->has_all_injectors ? UINT32_MAX : settings->named_injectors) &
        ~(settings->sweep_injectors | settings->buffering_injectors | settings->delaying_injectors);
    search->knowledge.aimed = settings->buffering_injectors;
    search->knowledge.delaying = settings->delaying_injectors;
    search->knowledge.named = settings->named_injectors;
    search->knowledge.random = hash_mix(settings->seed, (uint64_t)settings->shard << 32);
    search->members = g_new(struct member, strategies->len);
    for (guint i = 0; i < strategies->len; i++) {
        const struct strategy *strategy = strategies->pdata[i];
        if (names && !g_strv_contains(names, strategy->name))
            continue;
        search->members[search->member_count++] = (struct member){
            strategy, strategy->create ? strategy->create(settings) : NULL, 0, 0, RUN_COST};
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
    g_free(search->members);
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
        /* A strategy with nothing to try gains no credit to spend later. */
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
static void choose_plan(struct search *search, struct job *job)
{
    unsigned repeats = 0;
    for (uint64_t tries = 0; tries < (uint64_t)search->shards * TRIES_PER_SHARD; tries++) {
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
    if (!draft->essential && shortcut_is_due(&search->shortcut))
        draft_value(&search->jobs[job].draft,
                    (struct place){search->shortcut.site, THREAD_ANY, OCCURRENCE_ANY}, 1);
    const bool long_log =
        ++search->knowledge.plans % LONG_LOG_PERIOD == FIRST_LONG_LOG && search->overflows;
    g_mutex_unlock(&search->lock);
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

void search_learn(struct search *search, unsigned job_index, const struct run_result *result)
{
    struct job *job = &search->jobs[job_index];
    struct lesson lesson = {
        .result = result, .analysis = analyse(job->analyser, result), .draft = &job->draft};
    g_mutex_lock(&search->lock);
    search->runs++;
    shortcut_learn(&search->shortcut, result);
    search->overflows = result->totals.steps > ANALYSIS_LOG_CAPACITY;
    distinct_add(&search->schedules, result->totals.digest);
    if (recent_add(&search->orderings, lesson.analysis->ordering))
        search->last_new_run = search->runs;
    const uint32_t conflicts = count_open_conflicts(lesson.analysis);
    search->knowledge.conflicts = MAX(search->knowledge.conflicts, conflicts);
    lesson.reached_more =
        profile_learn(search->knowledge.profile, result, &search->knowledge.random);
    profile_learn_sharing(search->knowledge.profile, lesson.analysis);
    for (unsigned i = 0; i < search->member_count; i++) {
        struct member *member = &search->members[i];
        lesson.own = member == job->author;
        if (member->strategy->learn && (lesson.own || !is_dead_weight(&lesson)))
            member->strategy->learn(member->state, &search->knowledge, &lesson);
    }
    if (job->author) {
        const struct run_totals *totals = &result->totals;
        const double cost =
            (RUN_COST + (double)totals->steps) * (1 + (double)totals->surcharge / 100) +
            SWITCH_COST * (double)totals->fired;
        job->author->cost += (cost - job->author->cost) / COST_MEMORY;
    }
    g_mutex_unlock(&search->lock);
}

void search_summarize(struct search *search, struct search_summary *summary)
{
    g_mutex_lock(&search->lock);
    const uint64_t quiet = search->runs - search->last_new_run;
    *summary = (struct search_summary){
        .distinct_schedules = MIN(distinct_count(&search->schedules), search->runs),
        .still_finding = quiet < MAX(QUIET_RUNS, search->runs / QUIET_FRACTION),
        .swept = search->knowledge.swept};
    g_mutex_unlock(&search->lock);
}
