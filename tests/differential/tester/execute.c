#include "tester.h"

#include <err.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* The interpreter gives up by itself well before this. */
enum { KERNEL_SECONDS = 120 };

static char *folder, *interpreter, *complaint;
static const char *jostle;
static int patience;

static void remove_folder(void)
{
    g_spawn_sync(NULL, (char *[]){"rm", "-rf", folder, NULL}, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                 NULL, NULL, NULL, NULL);
}

/* The runs are made of short steps that wait for each other. From Linux 6.12 a task can ask for
 * short turns, which come sooner on a busy machine and add up to the same share. */
static void ask_for_short_turns(void)
{
    enum { SHORTEST_NANOSECONDS = 100000 };
    const struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } request = {.size = sizeof request,
                 .nice = getpriority(PRIO_PROCESS, 0),
                 .runtime = SHORTEST_NANOSECONDS};
    syscall(SYS_sched_setattr, 0, &request, 0);
}

void execution_start(const char *jostle_path, int seconds)
{
    ask_for_short_turns();
    patience = seconds;
    jostle = g_canonicalize_filename(jostle_path, NULL);
    g_autoptr(GError) error = NULL;
    g_autofree char *own_path = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *own_folder = g_path_get_dirname(own_path);
    interpreter = g_build_filename(own_folder, "interpreter", NULL);
    folder = g_dir_make_tmp("differential-XXXXXX", &error);
    if (!folder)
        errx(2, "%s", error->message);
    atexit(remove_folder);
}

const char *execution_complaint(void)
{
    return complaint;
}

static void write_programs(const struct program *programs, size_t count)
{
    g_autofree char *path = g_build_filename(folder, "programs", NULL);
    g_autoptr(GError) error = NULL;
    g_remove(path);
    if (!g_file_set_contents_full(path, (const char *)programs, (gssize)(count * sizeof *programs),
                                  G_FILE_SET_CONTENTS_NONE, 0600, &error))
        errx(2, "%s", error->message);
}

static char *traces_path(unsigned run)
{
    return g_strdup_printf("%s/traces.%u", folder, run);
}

static off_t bytes_traced(void)
{
    for (off_t total = 0, run = 0;; run++) {
        g_autofree char *path = traces_path((unsigned)run);
        struct stat status;
        if (stat(path, &status) != 0)
            return total;
        total += status.st_size;
    }
}

/* Reads those of the first run that got furthest, and removes them all. Returns how many. */
static size_t take_traces(struct trace *traces)
{
    for (size_t most = 0, run = 0;; run++) {
        g_autofree char *path = traces_path((unsigned)run), *bytes = NULL;
        gsize size;
        if (!g_file_get_contents(path, &bytes, &size, NULL))
            return most;
        if (size / sizeof *traces > most) {
            most = size / sizeof *traces;
            memcpy(traces, bytes, size);
        }
        g_remove(path);
    }
}

static void remove_objects(void)
{
    g_autofree char *path = g_build_filename(folder, "objects", NULL), *bytes = NULL;
    gsize size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    const struct ipc_note *notes = (const void *)bytes, *end = notes + size / sizeof *notes;
    for (const struct ipc_note *note = notes; note < end; note++) {
        bool exists = note->exists;
        for (const struct ipc_note *later = note + 1; exists && later < end; later++)
            exists = later->id != note->id || later->is_queue != note->is_queue;
        if (exists && note->is_queue)
            msgctl(note->id, IPC_RMID, NULL);
        else if (exists)
            semctl(note->id, 0, IPC_RMID);
    }
    g_remove(path);
}

/* Ends the command if it goes for `seconds` without writing a trace. */
static void await_command(GPid pid, int seconds)
{
    struct pollfd end = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    for (off_t before = 0; poll(&end, 1, seconds * 1000) == 0; before = bytes_traced())
        if (bytes_traced() == before)
            kill(pid, SIGTERM);
    waitpid(pid, NULL, 0);
    close(end.fd);
}

/* Returns how many traces the command wrote. The caller frees what it printed. */
static size_t execute(const char *const *command, int seconds, const struct program *programs,
                      size_t count, struct trace *traces, char **printed)
{
    write_programs(programs, count);
    g_autofree char *log_path = g_build_filename(folder, "log", NULL);
    const int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    g_autoptr(GError) error = NULL;
    GPid pid;
    if (!g_spawn_async_with_fds(folder, (char **)command, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                NULL, &pid, -1, log, log, &error))
        errx(2, "%s", error->message);
    close(log);
    await_command(pid, seconds);
    remove_objects();
    if (!g_file_get_contents(log_path, printed, NULL, &error))
        errx(2, "%s", error->message);
    memset(traces, 0, count * sizeof *traces);
    return take_traces(traces);
}

void execute_on_kernel(const struct program *programs, size_t count, struct trace *traces)
{
    g_autofree char *printed = NULL;
    const char *const command[] = {interpreter, "kernel", folder, NULL};
    const size_t done = execute(command, KERNEL_SECONDS, programs, count, traces, &printed);
    if (done < count) {
        program_print(&programs[done], NULL, NULL);
        errx(2, "the interpreter failed on that program, without jostle:\n%s", printed);
    }
}

/* Returns how many programs it got through, and says whether the verdict was the right one. */
static size_t run_jostle(const struct program *programs, size_t count, struct trace *traces,
                         bool *right)
{
    const char *const command[] = {
        jostle,   "run",         "--json",       "--runs",    "1",
        "--jobs", "1",           "--strategy",   "shallow",   "--no-inject",
        "all",    "--no-shrink", "--no-isolate", "--timeout", "1h",
        "--",     interpreter,   "jostle",       folder,      NULL};
    g_autofree char *printed = NULL;
    const size_t done = execute(command, patience, programs, count, traces, &printed);
    *right = done == count && strstr(printed, programs->hangs ? "\"kind\": \"deadlock\""
                                                              : "\"verdict\": \"passed\"");
    if (!*right) {
        g_free(complaint);
        complaint = g_steal_pointer(&printed);
    }
    return done;
}

/* After a wrong verdict, runs the programs in parts to find those that cause it. */
void execute_under_jostle(const struct program *programs, size_t count, struct trace *traces)
{
    bool right;
    const size_t done = run_jostle(programs, count, traces, &right);
    if (right)
        return;
    if (count > 1) {
        const size_t split = done < count ? MAX(done, 1) : count / 2;
        execute_under_jostle(programs, split, traces);
        execute_under_jostle(programs + split, count - split, traces + split);
        for (size_t i = 0; i < count; i++)
            if (!traces[i].complete)
                return;
    }
    traces[MIN(done, count - 1)].complete = false;
}
