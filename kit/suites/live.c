#include "live.h"

#include "base/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

/* Often enough to look alive, and seldom enough to read. */
enum { UPDATE_MICROSECONDS = 200 * 1000 };

struct live {
    const struct suite *suite;
    struct agenda *agenda;
    GThread *thread; /* NULL without a terminal */
    GMutex lock;     /* guards the terminal, and `stopping` */
    GCond stopped;
    bool stopping;
};

static void draw(const struct live *live)
{
    const struct agenda_progress progress = agenda_progress(live->agenda);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "jostle: %u of %u tests done, %u in search, %" PRIu64 " runs, %u failed",
                    progress.finished, live->suite->tests->len,
                    progress.reached - progress.finished, progress.runs, progress.failed);
    if (live->suite->settings->budget.time)
        g_string_append_printf(line, ", %.0f s left", (double)suite_time_left(live->suite) / 1e9);
    /* A line that wraps cannot be erased. */
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
        g_string_truncate(line, size.ws_col - 1U);
    fprintf(stderr, ERASE_LINE "%s", line->str);
}

static void *keep_drawing(void *data)
{
    struct live *live = data;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    while (!live->stopping) {
        draw(live);
        g_cond_wait_until(&live->stopped, &live->lock,
                          g_get_monotonic_time() + UPDATE_MICROSECONDS);
    }
    fputs(ERASE_LINE, stderr);
    return NULL;
}

struct live *live_start(const struct suite *suite, struct agenda *agenda)
{
    struct live *live = g_new0(struct live, 1);
    live->suite = suite;
    live->agenda = agenda;
    if (isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        live->thread = g_thread_try_new("live", keep_drawing, live, NULL);
    return live;
}

void live_stop(struct live *live)
{
    g_mutex_lock(&live->lock);
    live->stopping = true;
    g_cond_signal(&live->stopped);
    g_mutex_unlock(&live->lock);
    if (live->thread)
        g_thread_join(live->thread);
    g_free(live);
}

void live_announce(struct live *live, const struct test *test, const struct test_failure *failure)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live->lock);
    if (live->thread)
        fputs(ERASE_LINE, stderr);
    say("%s %s; saved in %s", test->name, diagnosis_words(failure->diagnosis),
        failure->finding->folder);
}
