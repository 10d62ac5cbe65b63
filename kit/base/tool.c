#include "tool.h"

#include "captured.h"
#include "message.h"
#include "self.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 5000, LONGEST_LINE = 300 };

static void prepare_child(void *death_signal)
{
    prctl(PR_SET_PDEATHSIG, GPOINTER_TO_INT(death_signal));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(SIGPIPE, SIG_DFL);
}

static bool await_within(GPid pid, unsigned seconds, bool *late)
{
    const gint64 deadline = g_get_monotonic_time() + (gint64)seconds * G_USEC_PER_SEC;
    int status = -1;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        *late = g_get_monotonic_time() > deadline;
        if (*late || self_interrupted())
            kill(pid, SIGKILL);
        g_usleep(POLL_MICROSECONDS);
    }
    return status == 0;
}

bool tool_run(const char *const *argv, unsigned seconds, char **output)
{
    g_autoptr(GError) problem = NULL;
    const int fd = memfd_create("tool", MFD_CLOEXEC);
    GPid pid = 0;
    bool late = false;
    const bool passed =
        g_spawn_async_with_fds(NULL, (char **)argv, NULL,
                               G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                               GINT_TO_POINTER(SIGKILL), &pid, -1, fd, fd, &problem) &&
        await_within(pid, seconds, &late);
    g_autoptr(GBytes) captured = read_captured(fd);
    close(fd);
    if (problem)
        *output = g_strdup(problem->message);
    else if (late)
        *output = g_strdup_printf("it did not finish in %u s", seconds);
    else
        *output =
            g_utf8_make_valid(g_bytes_get_data(captured, NULL), (gssize)g_bytes_get_size(captured));
    return passed;
}

bool tool_start(const char *const *argv, const int *passed, GPid *pid, GError **error)
{
    g_autoptr(GError) problem = NULL;
    return g_spawn_async_with_pipes_and_fds(
               NULL, argv, NULL,
               G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN,
               prepare_child, GINT_TO_POINTER(SIGTERM), -1, -1, -1, passed, (const int[]){3, 4},
               passed ? 2 : 0, pid, NULL, NULL, NULL, &problem) ||
           fail(error, "cannot start %s (%s); see 'jostle doctor'", argv[0], problem->message);
}

bool tool_await(GPid pid)
{
    struct sigaction before;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    int status = -1;
    for (bool told = false; waitpid(pid, &status, WNOHANG) == 0; g_usleep(POLL_MICROSECONDS))
        if (self_interrupted() && !told)
            told = kill(pid, SIGTERM) == 0;
    sigaction(SIGINT, &before, NULL);
    return status == 0;
}

char *tool_line(const char *output, const char *part)
{
    g_autofree char *text = g_strstrip(g_strdup(output));
    const char *start = strstr(text, part);
    if (!start)
        start = text + strlen(text);
    while (start > text && start[-1] != '\n')
        start--;
    return g_strndup(start, MIN(strcspn(start, "\n"), LONGEST_LINE));
}
