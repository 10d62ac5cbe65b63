#include "gdb.h"

#include "base/embed.h"
#include "base/message.h"
#include "base/quote.h"
#include "base/tool.h"
#include "finding/words.h"
#include "hosted.h"
#include "protocol/libraries.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

EMBED(main_script, "kit/debug/gdb_script.py");
EMBED(entered_script, "kit/debug/gdb_entered.py");
EMBED(moved_script, "kit/debug/gdb_moved.py");

enum { PROBE_SECONDS = 30, RELAY_MILLISECONDS = 10, RELAY_BYTES = 64 << 10 };

char *gdb_probe(GError **error)
{
    static const char *const words[] = {
        "gdb", "-nx", "-batch", "-ex", "show version", "-ex", "python gdb.BreakpointLocation",
        NULL};
    g_autofree char *path = g_find_program_in_path("gdb");
    g_autofree char *output = NULL;
    if (!path)
        fail(error, "gdb is not on PATH; install gdb");
    else if (tool_run(words, PROBE_SECONDS, &output))
        return tool_line(output, "GNU gdb");
    else
        fail(error, "%s is older than version 13 or has no Python; install a full, recent gdb",
             path);
    return NULL;
}

/* The errno with which one child fails to attach to another, as gdb and the starter are. */
static int try_attaching(void)
{
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) != 0)
        return errno;
    const pid_t traced = fork();
    if (traced == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_PTRACER, getppid());
        close(ready[1]);
        for (;;)
            pause();
    }
    close(ready[1]);
    poll(&(struct pollfd){.fd = ready[0]}, 1, -1);
    close(ready[0]);
    const pid_t tracer = traced < 0 ? -1 : fork();
    if (tracer == 0)
        _exit(ptrace(PTRACE_SEIZE, traced, NULL, NULL) == 0 ? 0 : errno);
    int status = W_EXITCODE(EAGAIN, 0);
    if (tracer > 0)
        waitpid(tracer, &status, 0);
    if (traced > 0 && kill(traced, SIGKILL) == 0)
        waitpid(traced, NULL, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

bool gdb_check_ptrace(GError **error)
{
    const int cause = try_attaching();
    g_autofree char *scope = NULL;
    if (cause && g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL) &&
        scope[0] >= '2')
        return fail(error, "kernel.yama.ptrace_scope is %c, which forbids debugging; %s", scope[0],
                    scope[0] == '2' ? "run 'sudo sysctl kernel.yama.ptrace_scope=1'"
                                    : "set it to 1 in /etc/sysctl.d, and restart the machine");
    return !cause || fail(error,
                          "ptrace does not work here (%s); in a container, add "
                          "--cap-add=SYS_PTRACE --security-opt seccomp=unconfined",
                          g_strerror(cause));
}

/* `session` is the start of a Python call. The user's arguments come last, so that their commands
 * run at the stop. */
static bool add_arguments(GStrvBuilder *builder, const struct gdb_request *request,
                          const char *session, const char *recorded, GError **error)
{
    g_autofree char *moved = g_build_filename(recorded, MOVED_CODE_FILE, NULL);
    g_autofree char *uri = g_uri_escape_string(moved, "/", false);
    g_autofree char *script = g_build_filename(request->folder, "jostle.py", NULL);
    g_autofree char *module = g_build_filename(request->folder, "gdb_moved.py", NULL);
    g_autofree char *entered = g_build_filename(request->folder, "gdb_entered.py", NULL);
    g_autoptr(GString) libraries = g_string_new(NULL);
    for (size_t i = 0; library_at(i)->kind != LIBRARY_NONE; i++)
        g_string_append_printf(libraries, "'%s', ", library_at(i)->prefix);
    g_autofree char *text = g_strdup_printf(
        "import os, sys; sys.path.insert(0, os.path.dirname(__file__))\n"
        "%s\nsystem_libraries = (%s)\nquietly(\"python jostle = %s%u, %d, '%s')\")\n",
        main_script, libraries->str, session, request->stop, request->at_exit, uri);
    /* rr connects gdb just before a command that is short for "continue", as the empty one is. */
    g_strv_builder_add_many(builder, "-q", "-x", script, "-ex", "", "-ex", "jostle-start", NULL);
    if (request->extra)
        g_strv_builder_addv(builder, (const char **)request->extra);
    return g_file_set_contents(module, moved_script, -1, error) &&
           g_file_set_contents(entered, entered_script, -1, error) &&
           g_file_set_contents(script, text, -1, error);
}

static bool gdb_failed(GError **error)
{
    return fail(error, "the debugger ended with an error; see its messages above");
}

/* While the main thread waits for gdb, one thread makes the runs that gdb asks for, and another
 * shows their output, which goes to a file as in every run so that the target buffers it alike. */
struct live {
    struct hosted *hosted;
    int requests; /* from gdb */
    int starter;  /* the starters' end of their socket to gdb */
    gint over;
    GError *problem;
};

static void *serve_runs(void *data)
{
    struct live *live = data;
    for (char request; !live->problem && read(live->requests, &request, 1) == 1;)
        hosted_run(live->hosted, &live->problem);
    shutdown(live->starter, SHUT_RDWR);
    return NULL;
}

static void *relay_output(void *data)
{
    struct live *live = data;
    const int fd = live->hosted->launch->output;
    g_autofree char *block = g_malloc(RELAY_BYTES);
    off_t shown = 0;
    for (bool last = false; !last; g_usleep(RELAY_MILLISECONDS * 1000UL)) {
        last = g_atomic_int_get(&live->over);
        struct stat status;
        if (fstat(fd, &status) == 0 && status.st_size < shown)
            shown = 0;
        for (ssize_t size; (size = pread(fd, block, RELAY_BYTES, shown)) > 0; shown += size) {
            g_autofree char *text = printable(block, (size_t)size);
            fputs(text, stderr);
        }
    }
    return NULL;
}

static bool attend(struct live *live, GPid gdb, GError **error)
{
    if (ftruncate(live->hosted->launch->output, 0) != 0)
        say("the rehearsal's output is shown too");
    GThread *server = g_thread_new("runs", serve_runs, live);
    GThread *relay = g_thread_new("output", relay_output, live);
    const bool passed = tool_await(gdb);
    runner_cancel(live->hosted->runner);
    shutdown(live->requests, SHUT_RDWR);
    g_thread_join(server);
    g_atomic_int_set(&live->over, true);
    g_thread_join(relay);
    g_autoptr(GError) problem = live->problem;
    if (problem && problem->code != ERROR_INTERRUPTED)
        return fail(error, "%s", problem->message);
    return passed || gdb_failed(error);
}

static char *live_session(const struct hosted *hosted, unsigned stop)
{
    const struct process_record *processes = hosted->result->processes;
    GString *call =
        g_string_new(hosted->launch->shared->control.any_entered ? "], True, " : "], False, ");
    for (uint32_t child = hosted_process(hosted, stop); processes[child].parent < child;
         child = processes[child].parent) {
        unsigned ordinal = 0;
        for (uint32_t i = 0; i <= child; i++)
            ordinal += processes[i].parent == processes[child].parent;
        g_autofree char *number = g_strdup_printf("%u, ", ordinal);
        g_string_prepend(call, number);
    }
    return g_string_free(g_string_prepend(call, "Live(["), false);
}

bool gdb_debug_live(const struct finding *finding, const struct gdb_request *request,
                    GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "gdb");
    g_autoptr(hosted_t) hosted = hosted_new(finding, environ, error);
    g_autofree char *session = hosted ? live_session(hosted, request->stop) : NULL;
    if (!hosted || !hosted_save_moved_code(hosted, request->folder, error) ||
        !add_arguments(builder, request, session, request->folder, error))
        return false;
    g_auto(GStrv) words = g_strv_builder_end(builder);
    int requests[2], starter[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, requests) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET, 0, starter) != 0)
        return fail(error, "cannot make a socket (%s); check 'ulimit -n'", g_strerror(errno));
    hosted_use_debugger(hosted, starter[0]);
    struct live live = {.hosted = hosted, .requests = requests[0], .starter = starter[0]};
    GPid gdb = 0;
    const bool started =
        tool_start((const char *const *)words, (int[]){requests[1], starter[1]}, &gdb, error);
    close(requests[1]);
    close(starter[1]);
    const bool passed = started && attend(&live, gdb, error);
    close(requests[0]);
    close(starter[0]);
    return passed;
}

bool gdb_debug_recording(const struct rr *rr, const struct recording *recording,
                         const char *recorded, const struct gdb_request *request, GError **error)
{
    const GArray *pids = recording->intervention_pids;
    g_autofree char *pid =
        g_strdup_printf("%d", request->stop && request->stop <= pids->len
                                  ? g_array_index(pids, int32_t, request->stop - 1)
                                  : recording->failure_pid);
    g_autofree char *absolute = g_canonicalize_filename(recorded, NULL);
    g_autofree char *trace = g_build_filename(absolute, TRACE_FOLDER, NULL);
    g_autofree char *root = g_build_filename(request->folder, "root", NULL);
    g_autofree char *settings = g_build_filename(request->folder, "settings.gdb", NULL);
    g_autofree char *text =
        g_strdup_printf("set sysroot %s\nset solib-search-path %s\n", root, root);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    rr_add_replay_words(rr, builder);
    g_strv_builder_add_many(builder, "--goto-exit", "--onfork", pid, trace, "--", "-x", settings,
                            NULL);
    recording_link_copies(recording, trace, root);
    if (!g_file_set_contents(settings, text, -1, error) ||
        !add_arguments(builder, request, "Recorded(", absolute, error))
        return false;
    g_auto(GStrv) words = g_strv_builder_end(builder);
    GPid process = 0;
    return tool_start((const char *const *)words, NULL, &process, error) &&
           (tool_await(process) || gdb_failed(error));
}
