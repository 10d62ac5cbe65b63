#include "agenda.h"

#include "base/self.h"
#include "framework.h"
#include "screen.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

/* A turn is long enough to earn back the start of a binary, or the cold caches of a script; and
 * short enough that the last ones do not decide who was searched. */
#define LEAST_TURN (100 * MILLISECOND)
#define LEAST_DRIVEN_TURN (20 * MILLISECOND)
#define LONGEST_TURN SECOND
/* Enough to start a large binary on a busy machine. */
#define LEAST_PATIENCE (300 * MILLISECOND)
/* A run that is in flight when the time ends gets this much more. */
#define GRACE (500 * MILLISECOND)

enum {
    /* A run is first given a few times its test's share of the budget, and at most this part. */
    PATIENCE_PARTS = 20,
    /* Then it grows by this factor, so that the runs given up cost a third of the one that ends. */
    PATIENCE_GROWTH = 4,
    /* Each test should get about this many more turns. */
    ROUNDS = 4,
    /* A snapshot is lost when the turn ends, and takes five loads to get. A turn may last this
       many. */
    LOADS_IN_TURN = 12,
    /* The time of a test that has stopped finding new orderings counts this many times. It keeps a
     * share, because a rare ordering may still be out there. */
    STALE_COST = 8,
    /* Most suites fit the first batch. After a test that ends one early, the next is small. */
    FIRST_BATCH = 1024,
    LEAST_BATCH = 16,
    LARGEST_BATCH = 4096,
    /* Linux allows 128 KB in one argument, and escapes may add to the names. */
    BATCH_BYTES = 60000,
    /* A job that waits looks this often for an interrupt. */
    WAIT_MICROSECONDS = 50000
};

struct agenda {
    struct suite *suite;
    GMutex lock;
    GCond changed;
    GQueue newcomers;  /* wait for their first turn */
    GQueue unscreened; /* in their runner's order */
    GQueue isolated;   /* the same, for tests that need isolation */
    GQueue slow;       /* their first run was given up */
    GPtrArray *pool;   /* have had their first run */
    guint batch_size;
    guint tasks; /* taken, and not yet complete */
    uint64_t retry_time;
    uint64_t other_time;
    struct agenda_progress progress;
};

static void enqueue(struct agenda *agenda, struct test *test)
{
    if (test->only_finalizes) {
        test->due = (double)(STALE_COST * LEAST_TURN);
        agenda->progress.reached++;
        g_ptr_array_add(agenda->pool, test);
    } else if (test->screened) {
        g_queue_push_tail(&agenda->newcomers, test);
    } else if (test->patience) {
        g_queue_push_tail(&agenda->slow, test);
    } else {
        g_queue_push_head(test->isolated ? &agenda->isolated : &agenda->unscreened, test);
    }
}

struct agenda *agenda_new(struct suite *suite)
{
    struct agenda *agenda = g_new0(struct agenda, 1);
    agenda->suite = suite;
    agenda->pool = g_ptr_array_new();
    agenda->batch_size = FIRST_BATCH;
    const struct program *latest = NULL;
    bool screens = false;
    for (guint i = 0; i < suite->tests->len; i++) {
        struct test *test = suite->tests->pdata[i];
        if (test->program != latest)
            screens = screening_applies(latest = test->program);
        test->screened = !screens || test->regressions;
        if (test->regressions)
            g_queue_push_head(&agenda->newcomers, test);
        else
            g_queue_push_tail(screens ? &agenda->unscreened : &agenda->newcomers, test);
    }
    return agenda;
}

void agenda_free(struct agenda *agenda)
{
    GQueue *const queues[] = {&agenda->newcomers, &agenda->unscreened, &agenda->isolated,
                              &agenda->slow};
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
        g_queue_clear(queues[i]);
    g_ptr_array_unref(agenda->pool);
    g_free(agenda);
}

static guint count_waiting(const struct agenda *agenda)
{
    return agenda->newcomers.length + agenda->unscreened.length + agenda->isolated.length;
}

/* An equal part of the time that the jobs have left, for each of `parts`. */
static uint64_t share_of(const struct agenda *agenda, uint64_t parts)
{
    const uint64_t part = suite_time_left(agenda->suite) / parts;
    return MIN(MIN(part, LONGEST_TURN) * agenda->suite->settings->trial.hunt.search.jobs,
               LONGEST_TURN);
}

/* For one run of `count` tests from this one on. */
static uint64_t patience_for(const struct agenda *agenda, const struct test *test, guint count)
{
    const struct suite *suite = agenda->suite;
    const uint64_t budget = suite->settings->budget.time, left = suite_time_left(suite);
    if (!budget)
        return 0;
    const guint unfinished = suite->tests->len - agenda->progress.finished;
    if (unfinished == 1)
        return left + GRACE;
    const uint64_t most = MAX(budget / PATIENCE_PARTS, SECOND);
    const uint64_t share = MIN(left / unfinished, most) * suite->settings->trial.hunt.search.jobs;
    /* Giving up ends a loaded process, which must be loaded again. */
    const uint64_t usual = MIN(MAX(share * PATIENCE_GROWTH, LEAST_PATIENCE) * count, most) +
                           2 * test->program->load_time;
    return MIN(MAX(usual, test->patience * PATIENCE_GROWTH), left + GRACE);
}

static void take_batch(struct agenda *agenda, GQueue *queue, guint most, struct task *task)
{
    const struct test *first = g_queue_peek_head(queue);
    const guint limit = first->program->framework->batch_limit;
    task->batch = g_ptr_array_new();
    size_t bytes = 0;
    for (const struct test *next = first;
         next && next->program == first->program &&
         task->batch->len < MIN(most, limit ? limit : most) && bytes < BATCH_BYTES;
         next = g_queue_peek_head(queue)) {
        bytes += strlen(next->own_name) + 1;
        g_ptr_array_add(task->batch, g_queue_pop_head(queue));
    }
    task->patience = patience_for(agenda, first, task->batch->len);
}

static void take_turn(const struct agenda *agenda, struct test *test, uint64_t time,
                      struct task *task)
{
    task->test = test;
    task->slot = (unsigned)__builtin_ctzll(~test->busy);
    task->time = time;
    task->patience = patience_for(agenda, test, 1);
    test->busy |= UINT64_C(1) << task->slot;
}

/* A job joins others at a test only if there is none free. Not under a budget in runs, which must
 * be exact, nor when it may have to report several failures or replay saved ones. */
static struct test *least_served(const struct agenda *agenda)
{
    const struct suite_settings *settings = agenda->suite->settings;
    const int most_jobs =
        settings->budget.runs || settings->trial.hunt.keep_going || settings->trial.regressions
            ? 1
            : (int)MIN(settings->trial.hunt.search.jobs, MOST_JOBS_A_TEST);
    struct test *best = NULL;
    int best_jobs = most_jobs;
    for (guint i = 0; i < agenda->pool->len; i++) {
        struct test *test = agenda->pool->pdata[i];
        const int jobs = __builtin_popcountll(test->busy);
        if ((jobs < best_jobs || (best && jobs == best_jobs && test->due < best->due)) &&
            !(jobs && (!test->searched || hunt_is_over(trial_hunt(test->trial))))) {
            best = test;
            best_jobs = jobs;
        }
    }
    return best;
}

/* For a test that has had its first run. */
static uint64_t turn_for(const struct agenda *agenda, const struct program *program)
{
    const uint64_t usual = MAX(share_of(agenda, ROUNDS * (uint64_t)agenda->pool->len),
                               program_has_driver(program) ? LEAST_DRIVEN_TURN : LEAST_TURN);
    if (!program->framework->loads_slowly)
        return usual;
    const uint64_t share = suite_time_left(agenda->suite) / agenda->pool->len;
    return MAX(usual, MIN(share, LOADS_IN_TURN * program->load_time));
}

static bool choose_task(struct agenda *agenda, struct task *task)
{
    /* First turns take at most half of the time, however many of the tests turn out to need one. */
    const uint64_t first_turn = MIN(share_of(agenda, 2 * count_waiting(agenda) + 1), LEAST_TURN);
    if (agenda->newcomers.length) {
        take_turn(agenda, g_queue_pop_head(&agenda->newcomers), first_turn, task);
        return true;
    }
    if (count_waiting(agenda)) {
        take_batch(agenda, agenda->unscreened.length ? &agenda->unscreened : &agenda->isolated,
                   agenda->batch_size, task);
        return true;
    }
    struct test *next = least_served(agenda);
    const struct test *slow = g_queue_peek_head(&agenda->slow);
    /* Slow tests together get as much time as all the others, and no more. */
    task->is_retry =
        slow && (!next || next->busy ||
                 agenda->retry_time + patience_for(agenda, slow, 1) / 2 <= agenda->other_time);
    if (task->is_retry && slow->screened) {
        take_turn(agenda, g_queue_pop_head(&agenda->slow), first_turn, task);
    } else if (task->is_retry) {
        take_batch(agenda, &agenda->slow, 1, task);
    } else if (next) {
        take_turn(agenda, next, turn_for(agenda, next->program), task);
    }
    return task->is_retry || next;
}

bool agenda_take(struct agenda *agenda, struct task *task)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&agenda->lock);
    *task = (struct task){0};
    while (suite_time_left(agenda->suite) && !self_interrupted()) {
        if (choose_task(agenda, task)) {
            task->start = self_elapsed();
            agenda->tasks++;
            return true;
        }
        if (!agenda->tasks)
            break;
        g_cond_wait_until(&agenda->changed, &agenda->lock,
                          g_get_monotonic_time() + WAIT_MICROSECONDS);
    }
    return false;
}

static uint64_t charge(struct agenda *agenda, const struct task *task)
{
    const uint64_t time = self_elapsed() - task->start;
    *(task->is_retry ? &agenda->retry_time : &agenda->other_time) += time;
    return time;
}

bool agenda_leave(struct agenda *agenda, struct task *task)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&agenda->lock);
    struct test *test = task->test;
    const uint64_t time = charge(agenda, task);
    test->spent += time;
    const bool is_stale = test->only_finalizes || (test->runs && !test->still_finding);
    test->due += (double)time * (is_stale ? STALE_COST : 1);
    if (task->gave_up)
        test->patience = MAX(test->patience, task->patience);
    if (task->error && !test->message)
        test->message = g_strdup(task->error->message);
    g_clear_error(&task->error);
    test->busy &= ~(UINT64_C(1) << task->slot);
    if (test->busy) {
        agenda->tasks--;
        return false;
    }
    test->isolated |= task->isolated;
    /* It is out of the pool until agenda_complete. */
    agenda->progress.reached -= g_ptr_array_remove_fast(agenda->pool, test) ? 1 : 0;
    agenda->progress.failed -= test->verdict == VERDICT_FAILED;
    return true;
}

static void complete_turn(struct agenda *agenda, struct test *test)
{
    agenda->progress.failed += test->verdict == VERDICT_FAILED;
    agenda->progress.finished += test->finished;
    agenda->progress.reached += test->finished || test->runs;
    if (test->finished)
        return;
    if (test->runs)
        g_ptr_array_add(agenda->pool, test);
    else
        g_queue_push_tail(&agenda->slow, test);
}

/* The next batch should get through in a part of its patience, and not name many tests in vain. */
static void complete_batch(struct agenda *agenda, const struct task *task)
{
    const uint64_t time = charge(agenda, task);
    guint finished = 0;
    for (guint i = task->batch->len; i-- > 0;) {
        struct test *test = task->batch->pdata[i];
        finished += test->finished;
        if (!test->finished)
            enqueue(agenda, test);
    }
    const bool took_long = task->patience && time > task->patience / 2;
    if (took_long)
        agenda->batch_size = MAX(finished / 2, 1);
    else if (finished < task->batch->len || finished >= agenda->batch_size)
        agenda->batch_size = CLAMP(finished * 4, LEAST_BATCH, LARGEST_BATCH);
    agenda->progress.finished += finished;
    agenda->progress.reached += finished;
    __atomic_add_fetch(&agenda->progress.runs, finished, __ATOMIC_RELAXED);
    g_ptr_array_unref(task->batch);
}

void agenda_complete(struct agenda *agenda, struct task *task)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&agenda->lock);
    if (task->batch)
        complete_batch(agenda, task);
    else
        complete_turn(agenda, task->test);
    agenda->tasks--;
    g_cond_broadcast(&agenda->changed);
}

void agenda_count_run(struct agenda *agenda)
{
    __atomic_add_fetch(&agenda->progress.runs, 1, __ATOMIC_RELAXED);
}

struct agenda_progress agenda_progress(struct agenda *agenda)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&agenda->lock);
    return agenda->progress;
}
