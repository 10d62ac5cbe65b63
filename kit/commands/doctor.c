/* jostle doctor: tries each thing that jostle can use, and says how to mend what does not work. */
#include "base/archive.h"
#include "base/message.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/self.h"
#include "base/tool.h"
#include "command.h"
#include "debug/gdb.h"
#include "protocol/executable.h"
#include "runner/isolation.h"
#include "sites/sites.h"

#include <gnu/libc-version.h>
#include <stdio.h>
#include <sys/personality.h>
#include <unistd.h>

enum { COMPILE_SECONDS = 60, MOST_RANDOM_BITS = 28 };

/* Each check returns what it found, or NULL with the cause and the remedy. */

static bool run_passes(const char *program, GError **error)
{
    struct target *target = target_new();
    target->directory = g_strdup("/");
    target->environment = g_get_environ();
    target->argv = g_strdupv((char *[]){(char *)program, NULL});
    const struct run_plan plan = {.arming = arming_new(NULL), .fresh = true};
    struct runner *runner = runner_new(target, 0, error);
    const struct run_result *result = runner ? runner_run(runner, &plan, error) : NULL;
    const bool passed =
        result && (result->failure.kind == FAILURE_NONE ||
                   fail(error, "an empty program fails under jostle (%s); please report this",
                        failure_kind_name(result->failure.kind)));
    runner_free(runner);
    arming_unref(plan.arming);
    target_free(target);
    return passed;
}

static char *check_control(GError **error)
{
    g_autofree char *starter = self_installed_path(STARTER_PROGRAM);
    if (access(starter, X_OK) != 0) {
        fail(error, "%s, which starts static programs, cannot be run; install jostle again",
             starter);
        return NULL;
    }
    return run_passes("/bin/true", error)
               ? g_strdup_printf("jostle " JOSTLE_VERSION
                                 " controls programs here, dynamic and static, with glibc %s",
                                 gnu_get_libc_version())
               : NULL;
}

static char *check_isolation(GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autofree char *directory = g_get_current_dir();
    struct isolator *isolator = isolator_new(directory, NULL, &problem);
    if (!isolator) {
        fail(error,
             "%s, so a target may change files only in its working folder, /tmp and tools' caches, "
             "where it gets copies, and one that takes a fixed port has one job; "
             "allow unprivileged user namespaces, or give the container --cap-add=SYS_ADMIN",
             problem->message);
        return NULL;
    }
    isolator_free(isolator);
    return g_strdup("runs can have their own files and loopback network");
}

static char *check_addresses(GError **error)
{
    g_autofree char *setting = NULL;
    if (g_file_get_contents("/proc/sys/kernel/randomize_va_space", &setting, NULL, NULL) &&
        *setting == '0')
        return g_strdup("this machine does not randomize them");
    const int usual = personality(UINT32_MAX);
    if (usual < 0 || personality((unsigned long)usual | ADDR_NO_RANDOMIZE) < 0) {
        fail(error,
             "personality(2) is refused, so they differ from run to run, and a failure that "
             "depends on them may not replay; in Docker, use a seccomp profile that allows it");
        return NULL;
    }
    personality((unsigned long)usual);
    return g_strdup("they are the same in every run");
}

static char *check_ptrace(GError **error)
{
    return gdb_check_ptrace(error) ? g_strdup("a debugger may attach to the target") : NULL;
}

static char *check_rr(GError **error)
{
    g_autoptr(rr_t) rr = rr_probe(RR_EITHER, error);
    return rr ? g_strdup_printf("%s records and replays, with %s counters", rr->version,
                                rr->counters == RR_SOFTWARE ? "software" : "hardware")
              : NULL;
}

static char *check_bundles(GError **error)
{
    return archive_library(error) ? g_strdup("libarchive loads") : NULL;
}

static bool has_wide_randomization(void)
{
    g_autofree char *bits = NULL;
    return !g_file_get_contents("/proc/sys/vm/mmap_rnd_bits", &bits, NULL, NULL) ||
           g_ascii_strtoull(bits, NULL, 10) > MOST_RANDOM_BITS;
}

static char *check_sanitizer(const char *name, GError **error)
{
    const char *compiler = g_getenv("CC") ? g_getenv("CC") : "cc";
    g_autoptr(scratch_t) folder = scratch_new(error);
    g_autofree char *source = g_build_filename(folder ? folder : "", "empty.c", NULL);
    if (!folder || !g_file_set_contents(source, "int main(void) { return 0; }\n", -1, error))
        return NULL;
    g_autofree char *program = g_build_filename(folder, "empty", NULL);
    g_autofree char *flag = g_strconcat("-fsanitize=", name, NULL);
    g_autofree char *output = NULL;
    if (!tool_run((const char *const[]){compiler, flag, source, "-o", program, NULL},
                  COMPILE_SECONDS, &output)) {
        g_autofree char *line = tool_line(output, "cannot");
        fail(error, "'%s %s' builds nothing (%s); install gcc, or clang with libclang-rt-dev",
             compiler, flag, line);
        return NULL;
    }
    g_autoptr(GError) problem = NULL;
    if (run_passes(program, &problem))
        return g_strdup_printf("programs built with '%s %s' run under jostle", compiler, flag);
    fail(error, "with '%s %s', %s%s", compiler, flag, problem->message,
         has_wide_randomization() ? ", or try 'sudo sysctl vm.mmap_rnd_bits=28'" : "");
    return NULL;
}

static char *check_asan(GError **error)
{
    return check_sanitizer("address", error);
}

static char *check_tsan(GError **error)
{
    return check_sanitizer("thread", error);
}

static const struct {
    const char *name;
    char *(*check)(GError **error);
    bool is_essential;
} checks[] = {
    {"control", check_control, true},
    {"isolation", check_isolation, false},
    {"addresses", check_addresses, false},
    {"ASan", check_asan, false},
    {"TSan", check_tsan, false},
    {"ptrace", check_ptrace, false},
    {"gdb", gdb_probe, false},
    {"rr", check_rr, false},
    {"bundles", check_bundles, false},
};

static int run_doctor(int argc, char **argv, GError **error)
{
    g_auto(GStrv) operands = NULL;
    g_auto(GStrv) rest = NULL;
    if (!command_parse(argc, argv, NULL, &operands, &rest, error))
        return STATUS_ERROR;
    if ((operands && operands[0]) || rest) {
        fail(error, "doctor takes no arguments; run it as: jostle doctor");
        return STATUS_ERROR;
    }
    int status = STATUS_PASSED;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autoptr(GError) problem = NULL;
        g_autofree char *found = checks[i].check(&problem);
        if (self_interrupted()) {
            fail(error, "interrupted");
            return STATUS_ERROR;
        }
        g_autofree char *words = printable_text(found ? found : problem->message);
        printf("%-10s %-4s %s\n", checks[i].name, found ? "ok" : "no", words);
        fflush(stdout);
        if (!found && checks[i].is_essential)
            status = STATUS_ERROR;
    }
    return status;
}

COMMAND(doctor) = {
    .name = "doctor",
    .usage = "",
    .summary = "Say what works on this machine, and how to mend what does not",
    .examples = "  jostle doctor\n  CC=clang jostle doctor\n",
    .run = run_doctor,
};
