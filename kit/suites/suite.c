#include "suite.h"

#include "base/message.h"
#include "base/quote.h"
#include "base/self.h"
#include "framework.h"
#include "live.h"
#include "regressions.h"
#include "screen.h"
#include "sites/sites.h"
#include "turn.h"

#include <inttypes.h>

struct job {
    struct workbench bench;
    struct agenda *agenda;
    struct live *live;
    GThread *thread;
};

static void judge(struct job *job, struct test *test)
{
    guint known = test->failures ? test->failures->len : 0;
    turn_judge(&job->bench, test);
    for (; test->failures && known < test->failures->len; known++)
        live_announce(job->live, test, &g_array_index(test->failures, struct test_failure, known));
}

static void *work(void *data)
{
    struct job *job = data;
    for (struct task task; agenda_take(job->agenda, &task);) {
        if (task.batch) {
            screen_tests(&job->bench, task.batch, task.patience);
        } else {
            turn_search(&job->bench, job->agenda, &task);
            if (!agenda_leave(job->agenda, &task))
                continue;
            judge(job, task.test);
        }
        agenda_complete(job->agenda, &task);
    }
    workbench_clear(&job->bench);
    return NULL;
}

/* The first job is the calling thread, whose workbench has the tests loaded already. */
static void run_jobs(struct suite *suite, struct job *jobs, unsigned count)
{
    struct agenda *agenda = agenda_new(suite);
    struct live *live = live_start(suite, agenda);
    for (unsigned i = 0; i < count; i++) {
        jobs[i].agenda = agenda;
        jobs[i].live = live;
        if (i > 0)
            jobs[i].thread = g_thread_try_new("job", work, &jobs[i], NULL);
    }
    work(&jobs[0]);
    for (unsigned i = 1; i < count; i++)
        if (jobs[i].thread)
            g_thread_join(jobs[i].thread);
    live_stop(live);
    agenda_free(agenda);
}

static char *explain_doubt(const struct test *test)
{
    if (test->runs)
        return g_strdup(trial_outcome(test->trial).message);
    if (self_interrupted())
        return g_strdup("the search was interrupted before it had run");
    if (test->patience)
        return g_strdup_printf("its run had not ended after %.1f s, which was all that the budget "
                               "could spare; raise --time",
                               (double)test->patience / 1e9);
    return g_strdup("the time ended before it had run; raise --time");
}

static void close_tests(struct suite *suite)
{
    for (guint i = 0; i < suite->tests->len; i++) {
        struct test *test = suite->tests->pdata[i];
        if (test->trial)
            trial_stop(test->trial);
        if (test->verdict != VERDICT_INCONCLUSIVE)
            g_clear_pointer(&test->message, g_free);
        else if (!test->message)
            test->message = explain_doubt(test);
    }
    suite->seconds = (double)self_elapsed() / 1e9;
}

static bool prepare(struct workbench *bench, GError **error)
{
    struct suite *suite = bench->suite;
    const struct suite_settings *settings = suite->settings;
    const struct search_settings *search = &settings->trial.hunt.search;
    struct search *tried = search_new(search, error); /* which checks the names of strategies */
    search_free(tried);
    if (!tried || !frameworks_discover(bench, error))
        return false;
    const guint all = suite->tests->len + suite->other_tests->len;
    if (!suite->tests->len)
        return fail(error, "--only and --skip leave none of the %u test%s, such as '%s'", all,
                    plural(all), ((const struct test *)suite->other_tests->pdata[0])->name);
    if (search->shards > 1)
        suite_keep_shard(suite, search->shard, search->shards);
    const guint count = suite->tests->len;
    g_autofree char *part = count < all ? g_strdup_printf("%u of ", count) : g_strdup("");
    say("searching %s%u test%s with seed %" PRIu64, part, all, plural(all), search->seed);
    return !settings->trial.regressions ||
           regressions_assign(suite, settings->trial.regressions, error);
}

struct suite *suite_search(const struct suite_settings *settings, GError **error)
{
    g_autoptr(suite_t) suite = suite_new(settings);
    const unsigned count = settings->trial.hunt.search.jobs;
    g_autofree struct job *jobs = g_new0(struct job, count);
    for (unsigned i = 0; i < count; i++)
        jobs[i].bench = (struct workbench){.suite = suite, .job = i};
    if (!prepare(&jobs[0].bench, error)) {
        workbench_clear(&jobs[0].bench);
        return NULL;
    }
    run_jobs(suite, jobs, count);
    close_tests(suite);
    return g_steal_pointer(&suite);
}

bool suite_check_tested(const struct suite *suite, GError **error)
{
    const struct trial_settings *settings = &suite->settings->trial;
    uint32_t chances = 0;
    for (guint i = 0; i < suite->tests->len; i++)
        chances |= ((const struct test *)suite->tests->pdata[i])->chances;
    if (chances && !sites_check_filters(settings->hunt.site_filters, error))
        return false;
    const GArray *uses = settings->target->injectors;
    for (guint i = 0; i < uses->len; i++) {
        const struct injector_use *use = &g_array_index(uses, struct injector_use, i);
        if (use->by_name && !(chances >> i & 1))
            return fail(error,
                        "the injector '%s' had no chance to fire in any test; check its options "
                        "with 'jostle injectors', or leave it out",
                        use->name);
    }
    return true;
}
