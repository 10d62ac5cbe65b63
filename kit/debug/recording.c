#include "recording.h"

#include "base/message.h"
#include "base/scratch.h"
#include "hosted.h"
#include "replay/needs.h"
#include "sites/sites.h"

#include <errno.h>
#include <unistd.h>

enum { NEEDS_SECONDS = 20, LEAST_CHECK_SECONDS = 20 };

#define SECOND UINT64_C(1000000000)

struct recording *recording_new(void)
{
    struct recording *recording = g_new0(struct recording, 1);
    recording->intervention_pids = g_array_new(false, true, sizeof(int32_t));
    recording->modules = g_ptr_array_new();
    recording->copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    recording->files = g_ptr_array_new_with_free_func(g_free);
    recording->interpreted = g_ptr_array_new_with_free_func(g_free);
    recording->unwatched = g_ptr_array_new_with_free_func(g_free);
    return recording;
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    g_array_unref(recording->intervention_pids);
    g_ptr_array_unref(recording->modules);
    g_hash_table_unref(recording->copies);
    g_ptr_array_unref(recording->files);
    g_ptr_array_unref(recording->interpreted);
    g_ptr_array_unref(recording->unwatched);
    g_free(recording->directory);
    g_free(recording);
}

static void note_pids(struct recording *recording, const struct hosted *hosted)
{
    const struct process_record *processes = hosted->result->processes;
    recording->failure_pid = processes[hosted_process(hosted, 0)].pid;
    for (guint stop = 1; stop <= hosted->finding->schedule->len; stop++)
        g_array_append_val(recording->intervention_pids,
                           processes[hosted_process(hosted, stop)].pid);
}

static gint by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool is_interpreter(const char *program)
{
    return g_regex_match_simple(
        "^((ba|da|a|k|z|fi|tc|c)?sh|python|pypy|ruby|perl|php|lua(jit)?|node(js)?|deno|bun|"
        "[gm]?awk|g?make|tclsh|R|julia|guile|racket|sbcl|beam\\.smp)[\\d.]*$",
        program, G_REGEX_RAW, 0);
}

static void note_file(struct recording *recording, const struct note *note)
{
    g_autofree char *text = g_strndup(note->text, note->length);
    const char *path = strchrnul(text, '/');
    g_autofree char *program = g_strndup(text, (size_t)(path - text));
    if (!g_ptr_array_find_with_equal_func(recording->files, path, g_str_equal, NULL))
        g_ptr_array_add(recording->files, g_strdup(path));
    if (is_interpreter(program))
        g_ptr_array_add(recording->interpreted, g_strdup(path));
}

static void note_contents(struct recording *recording, const struct run_result *result)
{
    for (uint32_t i = 0; i < result->totals.loaded_modules; i++) {
        const struct module *module = module_get(result->loaded_modules[i].module);
        if (module && !g_ptr_array_find(recording->modules, module, NULL))
            g_ptr_array_add(recording->modules, (void *)module);
    }
    for (const struct note *note = NULL; (note = run_next_note(result, note));)
        if (note->kind == NOTE_FILE)
            note_file(recording, note);
    g_ptr_array_sort(recording->files, by_text);
    for (uint32_t i = 0; i < result->totals.processes; i++) {
        const struct process_record *process = &result->processes[i];
        if (!process->controlled)
            g_ptr_array_add(recording->unwatched,
                            g_strndup(process->program, sizeof process->program));
    }
    if (result->totals.note_bytes > MAX_NOTE_BYTES - 4 * PATH_MAX)
        g_ptr_array_add(recording->unwatched, g_strdup("the target, once this list was full"));
}

static bool same_contents(const char *left, const char *right)
{
    g_autoptr(GMappedFile) a = g_mapped_file_new(left, false, NULL);
    g_autoptr(GMappedFile) b = g_mapped_file_new(right, false, NULL);
    const size_t size = a ? g_mapped_file_get_length(a) : 0;
    return size && b && size == g_mapped_file_get_length(b) &&
           memcmp(g_mapped_file_get_contents(a), g_mapped_file_get_contents(b), size) == 0;
}

static void note_copy(struct recording *recording, const char *trace, const char *path)
{
    g_autoptr(GDir) entries = g_dir_open(trace, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *copy = g_build_filename(trace, name, NULL);
        if (same_contents(path, copy)) {
            g_hash_table_insert(recording->copies, g_strdup(path), g_strdup(name));
            return;
        }
    }
}

static void note_copies(struct recording *recording, const struct hosted *hosted, const char *trace)
{
    g_auto(GStrv) preloaded = g_strsplit(hosted->launch->shared->settings.preload, ":", -1);
    for (char **path = preloaded; *path; path++)
        note_copy(recording, trace, *path);
    for (guint i = 0; i < recording->modules->len; i++)
        note_copy(recording, trace, ((const struct module *)recording->modules->pdata[i])->path);
}

/* A link only ever leads to a plain file, so no later path can pass through one. */
static void link_copy(const char *copy, const char *root, const char *path)
{
    g_autofree char *rooted = g_canonicalize_filename(path, "/");
    g_autofree char *link = g_build_filename(root, rooted, NULL);
    g_autofree char *parent = g_path_get_dirname(link);
    if (!g_file_test(copy, G_FILE_TEST_IS_REGULAR) || g_mkdir_with_parents(parent, 0700) != 0 ||
        (symlink(copy, link) != 0 && errno != EEXIST))
        say("gdb will have no symbols for %s", path);
}

void recording_link_copies(const struct recording *recording, const char *trace, const char *root)
{
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, recording->copies);
    for (void *path, *name; g_hash_table_iter_next(&walk, &path, &name);) {
        g_autofree char *own_name = g_path_get_basename(name);
        g_autofree char *copy = g_build_filename(trace, own_name, NULL);
        g_autofree char *base = g_path_get_basename(path);
        link_copy(copy, root, path);
        link_copy(copy, root, base);
    }
}

static bool explain_miss(const struct hosted *hosted, const struct run_result *result,
                         GError **error)
{
    g_autoptr(GBytes) bytes = runner_output(hosted->runner);
    g_autofree char *output = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    /* Only rr's own words are repeated, since the target's could hold anything. */
    if (output && strstr(output, "[FATAL")) {
        g_autofree char *complaint = rr_complaint(output);
        return fail(error, "rr cannot record this target (%s); try a newer rr", complaint);
    }
    return fail(error, "under rr the replay %s %s; use 'jostle debug' on the finding instead",
                result->failure.kind ? "ended in another failure, of the kind" : "did not",
                result->failure.kind ? failure_kind_name(result->failure.kind) : "fail");
}

static struct recording *attempt(const struct rr *rr, struct hosted *hosted, const char *folder,
                                 enum rr_counting counting, GError **error)
{
    g_autofree char *trace = g_build_filename(folder, TRACE_FOLDER, NULL);
    g_auto(GStrv) words = rr_record_words(rr, trace, counting);
    empty_folder(trace);
    rmdir(trace);
    if (!hosted_use_recorder(hosted, words, folder, error))
        return NULL;
    const struct run_result *result = hosted_run(hosted, error);
    if (!result)
        return NULL;
    /* Where rr has rewritten code too, a lost intervention shows that it did harm. */
    if (!replay_reproduced(hosted->finding, result) ||
        (counting != COUNT_NOWHERE && result->totals.fired != hosted->usual_fired)) {
        explain_miss(hosted, result, error);
        return NULL;
    }
    if (result->failure.kind == FAILURE_TIMEOUT && result->totals.culprit == INDEX_NONE) {
        fail(error, "the target could not be stopped under rr; use 'jostle debug' instead");
        return NULL;
    }
    const unsigned seconds = (unsigned)(5 * result->real_time / SECOND) + LEAST_CHECK_SECONDS;
    if (!rr_pack_and_check(rr, trace, seconds, error))
        return NULL;
    struct recording *recording = recording_new();
    recording->counters = rr->counters;
    recording->directory = g_strdup(hosted->replay->target->directory);
    note_pids(recording, hosted);
    note_contents(recording, result);
    note_copies(recording, hosted, trace);
    return recording;
}

/* False, and asks for them, if the finding lacks the values of any of `needed`. */
static bool check_kept(const struct finding *finding, const char *const *needed, GError **error)
{
    g_autoptr(GString) options = g_string_new(NULL);
    FINDING_EACH (variable, variable, finding->environment)
        if (!variable->value &&
            (needed ? g_strv_contains(needed, variable->name) : variable->needed))
            g_string_append_printf(options, " --env %s", variable->name);
    return options->len == 0 ||
           fail(error,
                "the failure needs a variable whose value the finding does not keep, and a trace "
                "would hold it; if it is no secret, bundle again with%s",
                options->str);
}

static struct hosted *rehearse_bare(const struct finding *finding, GError **error)
{
    if (!check_kept(finding, NULL, error))
        return NULL;
    g_autoptr(GError) problem = NULL;
    struct hosted *bare = hosted_new(finding, NULL, &problem);
    if (bare)
        return bare;
    g_autoptr(hosted_t) full = hosted_new(finding, environ, error);
    if (!full)
        return NULL;
    const struct failure failure = finding_failure(finding);
    g_auto(GStrv) needed = finding_needed_variables(full->replay->target, &full->replay->plan,
                                                    &failure, NEEDS_SECONDS * SECOND);
    if (check_kept(finding, (const char *const *)needed, error))
        fail(error, "isolated and with only the values that the finding keeps, %s",
             problem->message);
    return NULL;
}

/* An attempt that timed out took long, and another is worth it only if counting may be to blame. */
static bool is_hopeless(const struct hosted *hosted, enum rr_counting counting)
{
    return hosted->result->failure.kind == FAILURE_TIMEOUT &&
           (counting == COUNT_NOWHERE || hosted->finding->failure.kind == FAILURE_TIMEOUT);
}

static struct recording *attempt_each_way(const struct rr *rr, struct hosted *hosted,
                                          const char *folder, GError **error)
{
    static const enum rr_counting ways[] = {COUNT_EVERYWHERE, COUNT_IN_LIBC, COUNT_NOWHERE,
                                            COUNT_NOWHERE, COUNT_NOWHERE};
    const bool can_count = rr->counters == RR_SOFTWARE;
    for (size_t i = 0;; i++) {
        if (!can_count && ways[i] != COUNT_NOWHERE)
            continue;
        g_autoptr(GError) problem = NULL;
        struct recording *recording = attempt(rr, hosted, folder, ways[i], &problem);
        if (recording && can_count && i > 0)
            say("rr could not count the target's own branches, so going backwards may be slow");
        if (recording)
            return recording;
        if (i + 1 == G_N_ELEMENTS(ways) || !hosted->result || is_hopeless(hosted, ways[i])) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
}

struct recording *recording_make(const struct rr *rr, const struct finding *finding,
                                 char *const *environment, const char *folder, GError **error)
{
    if (hosted_is_leak(finding)) {
        fail(error, "LeakSanitizer does not work under rr; its report shows where the memory was "
                    "allocated");
        return NULL;
    }
    g_autoptr(hosted_t) hosted =
        environment ? hosted_new(finding, environment, error) : rehearse_bare(finding, error);
    struct recording *recording = hosted ? attempt_each_way(rr, hosted, folder, error) : NULL;
    if (!recording || hosted_save_moved_code(hosted, folder, error))
        return recording;
    recording_free(recording);
    return NULL;
}
