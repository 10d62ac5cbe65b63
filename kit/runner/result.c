#include "result.h"

#include "base/captured.h"
#include "base/message.h"
#include "watchdog.h"

#include <sys/mman.h>
#include <sys/stat.h>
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
        sound &= is_index(thread->parent, i) && thread->process < totals->processes &&
                 is_index(thread->holder, totals->threads) &&
                 is_index(thread->stack, totals->stacks) && thread->state <= THREAD_ENDED &&
                 !thread->name[sizeof thread->name - 1];
    }
    for (uint32_t i = 0; i < totals->processes; i++)
        sound &= is_index(result->processes[i].parent, i) &&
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

static bool output_matches(int fd, const GRegex *pattern)
{
    const size_t size = MIN(captured_size(fd), INT32_MAX);
    const char *text = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    const bool matches =
        text != MAP_FAILED && g_regex_match_full(pattern, text, (gssize)size, 0, 0, NULL, NULL);
    if (size)
        munmap((void *)text, size);
    return matches;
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
        return fail(error,
                    "'%s' became '%s', which is static, setuid or written in Go, so jostle "
                    "cannot control it; test a dynamically linked build",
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
    for (uint32_t i = 0; result->totals.crash_site == SITE_NONE && i < result->totals.fired; i++) {
        const uint32_t index = site_aspect(result->fired[i].intervention.at.site) - ASPECT_INJECTOR;
        if (index < launch->target->injectors->len && launch->injectors[index]->excuses_exit)
            return true;
    }
    return status == 0;
}

static struct failure classify(const struct run_result *result, const struct launch *launch,
                               const struct keeper_report *report, const GRegex *bad_output)
{
    static const enum failure_kind endings[ENDING_ERROR + 1] = {
        [ENDING_DEADLOCK] = FAILURE_DEADLOCK,
        [ENDING_LIVELOCK] = FAILURE_LIVELOCK,
        [ENDING_TIMEOUT] = FAILURE_TIMEOUT,
        [ENDING_INJECTOR] = FAILURE_CHECK,
        [ENDING_SANITIZER] = FAILURE_SANITIZER};
    const enum failure_kind ending =
        report->timed_out ? FAILURE_TIMEOUT : endings[result->totals.ending];
    if (ending != FAILURE_NONE)
        return (struct failure){.kind = ending};
    if (WIFSIGNALED(report->status))
        return (struct failure){.kind = FAILURE_SIGNAL, .code = WTERMSIG(report->status)};
    if (!is_allowed_exit(result, launch, WEXITSTATUS(report->status)))
        return (struct failure){.kind = FAILURE_EXIT, .code = WEXITSTATUS(report->status)};
    if (report->check_status) {
        const int status = report->check_status;
        return (struct failure){.kind = FAILURE_CHECK,
                                .code = WIFEXITED(status) ? WEXITSTATUS(status)
                                                          : 128 + WTERMSIG(status)};
    }
    const bool matched = bad_output && output_matches(launch->output, bad_output);
    return (struct failure){.kind = matched ? FAILURE_CHECK : FAILURE_NONE};
}

/* The set of places at which threads wait, however many wait at each. */
static uint64_t digest_waits(const struct run_result *result)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    uint64_t digest = 0;
    for (uint32_t i = 0; i < result->totals.threads; i++) {
        const struct thread_record *thread = &result->threads[i];
        const uint64_t wait = hash_mix(thread->operation, site_address(thread->site) << 8);
        /* Which of the stuck threads is being joined first is chance. */
        if (thread->state == THREAD_BLOCKED && thread->operation != OP_JOIN &&
            g_hash_table_add(seen, GSIZE_TO_POINTER(wait)))
            digest += wait;
    }
    return digest;
}

bool result_judge(struct run_result *result, const struct launch *launch,
                  const struct keeper_report *report, const GRegex *bad_output, GError **error)
{
    if (!check_tested(result, launch, report, error))
        return false;
    struct failure *failure = &result->failure;
    *failure = classify(result, launch, report, bad_output);
    if (failure->kind == FAILURE_NONE)
        return true;
    failure->cause = hash_mix(failure->kind, (uint64_t)failure->code << 8);
    if (failure->kind == FAILURE_DEADLOCK)
        failure->cause = hash_mix(failure->cause, digest_waits(result));
    else if (failure->kind == FAILURE_SIGNAL || failure->kind == FAILURE_EXIT ||
             failure->kind == FAILURE_SANITIZER)
        failure->cause = hash_mix(failure->cause, result->totals.crash_digest);
    return true;
}
