/* Runs one command for a test. Its output goes to memory files rather than pipes, so that a process
 * which it leaves behind cannot hang the test. */
#include "keep.h"
#include "support.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_SECONDS = 120, NOBODY = 65534, SHOWN_BYTES = 6000 };

void set_variable(const char *name, const char *value)
{
    g_setenv(name, value, true);
}

void require_namespaces(void)
{
    if (RUN("unshare", "--map-root-user", "--mount", "--net", "true")->status != 0)
        cr_skip_test("namespaces are not allowed here");
}

void use_ruby4(void)
{
    cr_assert(file_exists(built_path("runtimes-env/bin/ruby")), "no Ruby 4; run `make ruby`");
    set_variable("PATH", formatted("%s:%s", built_path("runtimes-env/bin"), g_getenv("PATH")));
    set_variable("GEM_HOME", built_path("runtimes-env/gems"));
    set_variable("GEM_PATH", built_path("runtimes-env/gems"));
}

static bool drops_root(const struct invocation *invocation)
{
    return invocation->unprivileged && geteuid() == 0;
}

static const char *scratch_folder(const struct invocation *invocation, const char *name)
{
    const char *folder = scratch_path(name);
    mkdir(folder, 0755);
    if (drops_root(invocation))
        cr_assert_eq(chown(folder, NOBODY, NOBODY), 0);
    return folder;
}

/* The checkout may lie where nobody cannot reach it, so nobody gets a copy of the kit. */
static const char *command_folder(const struct invocation *invocation)
{
    if (!drops_root(invocation))
        return built_path("bin");
    if (!file_exists("kit"))
        assert_status(RUN("sh", "-ec",
                          "mkdir kit; cp -R \"$0/bin\" \"$0/lib\" kit; chmod -R a+rX kit",
                          built_path(".")),
                      0);
    return scratch_path("kit/bin");
}

static GStrv make_environment(const struct invocation *invocation)
{
    GStrv environment = g_get_environ();
    /* A nested Criterion program or make would take these for its own. */
    for (const char *const *name =
             WORDS("BXFI_MAP", "MAKEFLAGS", "MAKELEVEL", "JOSTLE_OPTIONS", "GITHUB_ACTIONS");
         *name; name++)
        environment = g_environ_unsetenv(environment, *name);
    const char *path = formatted("%s:%s", command_folder(invocation), g_getenv("PATH"));
    environment = g_environ_setenv(environment, "PATH", path, true);
    environment = g_environ_setenv(environment, "TMPDIR", scratch_folder(invocation, "tmp"), true);
    environment =
        g_environ_setenv(environment, "XDG_CACHE_HOME", scratch_folder(invocation, "cache"), true);
    for (const char *const *change = invocation->env; change && *change; change++) {
        g_auto(GStrv) parts = g_strsplit(*change, "=", 2);
        environment = parts[1] ? g_environ_setenv(environment, parts[0], parts[1], true)
                               : g_environ_unsetenv(environment, parts[0]);
    }
    return environment;
}

static int open_input(const char *text)
{
    if (!text)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    const size_t length = strlen(text);
    int ends[2];
    cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    cr_assert_geq(fcntl(ends[1], F_SETPIPE_SZ, (int)length + 1), 0, "the input outgrows a pipe");
    cr_assert_eq(write(ends[1], text, length), (ssize_t)length);
    close(ends[1]);
    return ends[0];
}

static void prepare_child(void *data)
{
    const struct invocation *invocation = data;
    if (drops_root(invocation) && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
        _exit(127);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    alarm(invocation->seconds ? invocation->seconds : DEFAULT_SECONDS);
}

static const char *take_output(int descriptor)
{
    const char *text = read_text(formatted("/proc/self/fd/%d", descriptor));
    close(descriptor);
    return text;
}

static const char *tail(const char *text)
{
    const size_t length = strlen(text);
    return length > SHOWN_BYTES ? text + length - SHOWN_BYTES : text;
}

static const char *describe(const struct invocation *invocation, const struct outcome *outcome)
{
    g_autofree char *command = g_strjoinv(" ", (char **)invocation->argv);
    g_autofree char *text =
        g_strdup_printf("$ %s\nstatus %d\nstandard output:\n%s\nstandard error:\n%s", command,
                        outcome->status, tail(outcome->out), tail(outcome->err));
    return keep_until_exit(g_utf8_make_valid(text, -1));
}

const struct outcome *invoke(const struct invocation *invocation)
{
    const char *scratch = scratch_folder(invocation, ".");
    g_auto(GStrv) environment = make_environment(invocation);
    const int input = open_input(invocation->input);
    const int out = memfd_create("out", MFD_CLOEXEC);
    const int err = memfd_create("err", MFD_CLOEXEC);
    g_autoptr(GError) error = NULL;
    GPid child = 0;
    g_spawn_async_with_fds(invocation->directory ? scratch_path(invocation->directory) : scratch,
                           (char **)invocation->argv, environment,
                           G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                           (void *)invocation, &child, input, out, err, &error);
    cr_assert_null(error, "%s", error ? error->message : "");
    close(input);

    int status = 0;
    cr_assert_eq(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    struct outcome *outcome = keep_until_exit(g_new0(struct outcome, 1));
    outcome->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    outcome->out = take_output(out);
    outcome->err = take_output(err);
    outcome->result = outcome->out[0] == '{' ? json_loads(outcome->out, 0, NULL) : NULL;
    outcome->description = describe(invocation, outcome);
    return outcome;
}
