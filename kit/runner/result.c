#include "result.h"

#include "base/captured.h"
#include "base/message.h"
#include "cause.h"
#include "escape.h"
#include "output.h"

#include <sys/wait.h>
#include <unistd.h>

enum { SHELL_CANNOT_EXECUTE = 126, SHELL_NOT_FOUND = 127 };

static bool is_index(uint32_t index, uint32_t count)
{
    return index < count || index == INDEX_NONE;
}

static bool has_sound_counts(const struct run_totals *totals)
{
    return totals->threads <= MAX_THREADS && totals->processes <= MAX_PROCESSES &&
           totals->visits <= MAX_VISITS && totals->fired <= MAX_INTERVENTIONS &&
           totals->stacks <= MAX_STACKS && totals->note_bytes <= MAX_NOTE_BYTES &&
           totals->sanitizer_bytes <= MAX_SANITIZER_BYTES &&
           totals->loaded_modules <= MAX_LOADED_MODULES && totals->ending <= ENDING_ERROR &&
           is_index(totals->culprit, totals->threads);
}

static bool has_sound_indexes(const struct run_result *result)
{
    const struct run_totals *totals = &result->totals;
    bool sound = true;
    for (uint32_t i = 0; i < totals->threads; i++) {
        const struct thread_record *thread = &result->threads[i];
        sound &= is_index(thread->parent, totals->threads) && thread->process < totals->processes &&
                 is_index(thread->holder, totals->threads) &&
                 is_index(thread->stack, totals->stacks) && thread->state <= THREAD_ENDED &&
                 !thread->name[sizeof thread->name - 1];
    }
    for (uint32_t i = 0; i < totals->processes; i++)
        sound &= is_index(result->processes[i].parent, i) &&
                 result->processes[i].ending_thread < MAX(totals->threads, 1) &&
                 memchr(result->processes[i].program, 0, sizeof result->processes[i].program);
    for (uint32_t i = 0; i < totals->visits; i++)
        sound &= result->visits[i].thread < totals->threads;
    for (uint32_t i = 0; i < totals->fired; i++)
        sound &= result->fired[i].visit < totals->visits &&
                 is_index(result->fired[i].stack, totals->stacks);
    for (uint32_t i = 0; i < totals->stacks; i++)
        sound &= result->stacks[i].depth <= MAX_FRAMES;
    for (uint32_t i = 0; i < totals->loaded_modules; i++)
        sound &= result->loaded_modules[i].process < totals->processes;
    return sound;
}

bool result_read(struct run_result *result, const struct shared *shared)
{
    result->totals = shared->totals;
    result->threads = shared->threads;
    result->processes = shared->processes;
    result->visits = shared->visits;
    result->fired = shared->fired;
    result->stacks = shared->stacks;
    result->loaded_modules = shared->loaded_modules;
    result->events = shared->events;
    result->notes = shared->notes;
    result->details = shared->plan.detailed ? &shared->details : NULL;
    result->symbols_found = shared->control.symbols_found;
    return shared->control.magic == SHARED_MAGIC && has_sound_counts(&result->totals) &&
           has_sound_indexes(result);
}

/* The last line of a captured stream, as a clause. */
static char *last_words(int fd)
{
    g_autoptr(GBytes) bytes = read_captured(fd);
    gsize size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    g_autofree char *text = g_strchomp(g_strndup(data, size));
    const char *line = strrchr(text, '\n');
    return *text ? g_strdup_printf(" (it said: %.300s)", line ? line + 1 : text) : g_strdup("");
}

static bool check_tested(const struct run_result *result, const struct launch *launch,
                         const struct keeper_report *report, GError **error)
{
    const char *name = launch->target->argv[0];
    if (report->setup_status) {
        g_autofree char *words = last_words(launch->command_output);
        return fail(error, "the --setup command failed%s; make it exit with 0", words);
    }
    if (report->folder_error)
        return fail(error, "cannot make %s (%s); set TMPDIR to a folder that is writable",
                    launch->folder, g_strerror(report->folder_error));
    const int check_exit = WIFEXITED(report->check_status) ? WEXITSTATUS(report->check_status) : 0;
    if (check_exit == SHELL_CANNOT_EXECUTE || check_exit == SHELL_NOT_FOUND) {
        g_autofree char *words = last_words(launch->command_output);
        return fail(error, "the --check command could not be run%s; check that it runs by itself",
                    words);
    }
    if (report->isolation_error)
        return fail(error,
                    "cannot isolate a run (%s); use --no-isolate to let it change real files",
                    g_strerror(report->isolation_error));
    if (report->exec_error)
        return fail(error,
                    "cannot run '%s' (%s); check that it, and any interpreter that it names, "
                    "runs by itself",
                    name, g_strerror(report->exec_error));
    if (launch->shared->plan.uncontrolled)
        return true;
    if (!launch->shared->control.attached) {
        g_autofree char *words = last_words(launch->output);
        return fail(error,
                    "jostle's library did not load into '%s'%s; check that it runs by itself "
                    "and is linked dynamically with glibc",
                    name, words);
    }
    for (const struct note *note = NULL; (note = run_next_note(result, note));)
        if (result->totals.ending == ENDING_ERROR && note->kind == NOTE_FAILURE)
            return fail(error, "%.*s", note->length, note->text);
    if (result->totals.processes == 1 && !result->processes[0].controlled)
        return fail(
            error,
            "'%s' became '%s', which jostle cannot control, since it is setuid, not for x86-64, or "
            "static with no path or above 2 GiB; test an ordinary copy of it",
            name, result->processes[0].program);
    return true;
}

static bool is_allowed_exit(const struct run_result *result, const struct launch *launch,
                            int status)
{
    const GArray *allowed = launch->target->ok_exits;
    for (guint i = 0; i < allowed->len; i++)
        if (g_array_index(allowed, int, i) == status)
            return true;
    /* A shell turns its child's crash into an exit status, which is no clean exit. */
    return status == 0 || (result->may_give_up && result->totals.crash_site == SITE_NONE);
}

static bool may_give_up(const struct run_result *result, const struct launch *launch)
{
    uint32_t excusing = 0;
    for (guint i = 0; i < launch->target->injectors->len; i++)
        excusing |= (uint32_t)launch->injectors[i]->excuses_exit << i;
    for (uint32_t i = 0; excusing && i < result->totals.fired; i++) {
        const uint32_t index = site_aspect(result->fired[i].intervention.at.site) - ASPECT_INJECTOR;
        if (index < MAX_INJECTORS && excusing >> index & 1)
            return true;
    }
    return false;
}

/* Whether the run's only crashes are aborts for the error of a call that jostle made fail. */
static bool let_error_escape(const struct run_result *result, const struct launch *launch)
{
    bool aborted = false;
    for (uint32_t i = 0; result->may_give_up && i < result->totals.processes; i++) {
        const struct process_record *process = &result->processes[i];
        if (process->fate == PROCESS_CRASHED && process->fatal_signal != SIGABRT)
            return false;
        aborted |= process->fate == PROCESS_CRASHED;
    }
    g_autoptr(GBytes) output = aborted ? read_captured(launch->output) : NULL;
    return output && escape_is_reported(output);
}

static struct failure classify(const struct run_result *result, const struct launch *launch,
                               const struct keeper_report *report, bool escaped)
{
    static const enum failure_kind endings[ENDING_ERROR + 1] = {
        [ENDING_DEADLOCK] = FAILURE_DEADLOCK, [ENDING_LIVELOCK] = FAILURE_LIVELOCK,
        [ENDING_TIMEOUT] = FAILURE_TIMEOUT,   [ENDING_INJECTOR] = FAILURE_CHECK,
        [ENDING_LEAK] = FAILURE_LEAK,         [ENDING_SANITIZER] = FAILURE_SANITIZER};
    const enum failure_kind ending =
        report->timed_out ? FAILURE_TIMEOUT : endings[result->totals.ending];
    if (ending == FAILURE_SANITIZER && result->totals.leaked)
        return (struct failure){.kind = FAILURE_LEAK};
    if (ending != FAILURE_NONE)
        return (struct failure){.kind = ending};
    if (WIFSIGNALED(report->status) && !(escaped && WTERMSIG(report->status) == SIGABRT))
        return (struct failure){.kind = FAILURE_SIGNAL, .code = WTERMSIG(report->status)};
    if (!escaped && !is_allowed_exit(result, launch, WEXITSTATUS(report->status)))
        return (struct failure){.kind = FAILURE_EXIT, .code = WEXITSTATUS(report->status)};
    if (report->check_status) {
        const int status = report->check_status;
        return (struct failure){.kind = FAILURE_CHECK,
                                .code = WIFEXITED(status) ? WEXITSTATUS(status)
                                                          : 128 + WTERMSIG(status)};
    }
    return (struct failure){.kind = FAILURE_NONE};
}

/* Sets `digest` to 0 unless the output matches. */
static bool check_output(const struct launch *launch, const GRegex *bad_output, uint64_t *digest,
                         GError **error)
{
    const int fd = bad_output || launch->target->check ? output_whole(launch) : 0;
    if (fd < 0)
        return fail(error,
                    "cannot keep all %zu MB of the output for checking (%s); set TMPDIR to a "
                    "folder with more room, or have the target print less",
                    captured_size(launch->output) >> 20,
                    g_strerror(launch->shared->totals.output_error));
    if (!bad_output)
        return true;
    g_autoptr(GError) problem = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, &problem);
    if (!file)
        return fail(error, "cannot read the output for checking (%s); check 'ulimit -v'",
                    problem->message);
    g_autoptr(GBytes) text = g_mapped_file_get_bytes(file);
    return output_match(bad_output, text, digest, error);
}

static uint64_t digest_reason(const struct run_result *result)
{
    for (const struct note *note = NULL; (note = run_next_note(result, note));) {
        g_autofree char *reason =
            note->kind == NOTE_FAILURE ? g_strndup(note->text, note->length) : NULL;
        if (reason)
            return wording_digest(reason);
    }
    return 0;
}

static void find_causes(const struct run_result *result, const struct launch *launch,
                        struct failure ending, uint64_t bad_lines)
{
    const struct failure coarse = cause_coarse(result, ending.kind, ending.code);
    if (failure_is_hang(ending.kind)) {
        causes_of_hang(launch->failures, coarse, result);
        return;
    }
    const struct process_record *first = &result->processes[0];
    const uint32_t stack =
        ending.kind == FAILURE_EXIT && result->totals.threads && first->fate == PROCESS_EXITED
            ? result->threads[first->ending_thread].stack
            : INDEX_NONE;
    uint64_t words = result->totals.ending == ENDING_INJECTOR ? digest_reason(result) : bad_lines;
    /* The coarse cause has the run's first crash, which may be a child's that was meant. */
    if (ending.kind == FAILURE_SIGNAL && first->fate == PROCESS_CRASHED &&
        first->crash_digest != result->totals.crash_digest)
        words = first->crash_digest;
    g_autoptr(GBytes) output =
        read_captured(ending.kind == FAILURE_CHECK ? launch->command_output : launch->output);
    const struct evidence evidence = {output, stack == INDEX_NONE ? NULL : &result->stacks[stack],
                                      words};
    causes_refine(launch->failures, coarse, &evidence);
}

/* The runtime records how the first process ends, unless that happens inside the runtime. There it
 * also follows the target's pointers to locks and variables, and a bad one is the target's fault.
 */
static bool died_in_jostle(const struct run_result *result, const struct shared *shared,
                           struct failure ending)
{
    const uint32_t turn = shared->control.turn, holder = (turn & ~TURN_INSIDE) - 1;
    return result->totals.ending == ENDING_NONE &&
           (ending.kind == FAILURE_EXIT ||
            (ending.kind == FAILURE_SIGNAL && signal_is_crash(ending.code))) &&
           turn & TURN_INSIDE && holder < result->totals.threads &&
           result->threads[holder].process == 0 && result->threads[holder].in_own_work &&
           result->processes[0].fate == PROCESS_LIVE;
}

bool result_judge(struct run_result *result, const struct launch *launch,
                  const struct keeper_report *report, const GRegex *bad_output, GError **error)
{
    if (!check_tested(result, launch, report, error))
        return false;
    result->exit_status = WEXITSTATUS(report->status);
    result->may_give_up = may_give_up(result, launch);
    const bool escaped = let_error_escape(result, launch);
    struct failure ending = classify(result, launch, report, escaped);
    uint64_t bad_lines = 0;
    if (ending.kind == FAILURE_NONE && !check_output(launch, bad_output, &bad_lines, error))
        return false;
    if (bad_lines)
        ending.kind = FAILURE_CHECK;
    result->totals.own_crash |= died_in_jostle(result, launch->shared, ending);
    GArray *failures = g_array_set_size(launch->failures, 0);
    if (ending.kind != FAILURE_NONE)
        find_causes(result, launch, ending, bad_lines);
    else if (!escaped)
        causes_of_children(failures, result);
    result->failures = (const struct failure *)(void *)failures->data;
    result->failure_count = failures->len;
    result->failure = ending.kind == FAILURE_NONE ? ending : result->failures[0];
    return true;
}
