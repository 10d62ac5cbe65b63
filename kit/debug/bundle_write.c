#include "bundle.h"

#include "base/archive.h"
#include "base/quote.h"
#include "finding/format.h"
#include "finding/words.h"
#include "reports/report.h"
#include "sites/sites.h"

#include <gnu/libc-version.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define README_FILE "README.txt"
#define CONTENTS_FILE "CONTENTS.txt"

/* Adds a line that holds the target's text. Frees `text`. */
static void add_item(GString *out, const char *label, char *text)
{
    g_autofree char *owned = text;
    g_autofree char *shown = printable_text(owned);
    g_string_append_printf(out, "  %s%s%s\n", label, *label ? " " : "", shown);
}

static void add_size(GString *out, const char *label, GBytes *bytes)
{
    if (bytes && g_bytes_get_size(bytes))
        add_item(out, label, g_format_size(g_bytes_get_size(bytes)));
}

static void list_finding(GString *out, const struct finding *finding)
{
    const struct target *target = finding->target;
    g_string_append(out, "The finding and its reports hold:\n");
    add_item(out, "the command", shell_command(target->argv));
    const struct {
        const char *label, *text;
    } texts[] = {{"the folder", target->directory},
                 {"the set-up", target->setup},
                 {"the check", target->check}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i].text)
            add_item(out, texts[i].label, shell_word(texts[i].text));
    FINDING_EACH (variable, variable, finding->environment) {
        g_autofree char *entry = g_strconcat(variable->name, "=", variable->value, NULL);
        if (variable->value)
            add_item(out, "the variable", shell_word(entry));
    }
    g_string_append(out, "  the names of the other variables, without their values\n");
    add_size(out, "the target's input,", target->input);
    add_size(out, "the target's output,", finding->output);
    g_string_append(out, "  stacks, with the paths and names in them\n");
    FINDING_EACH (source, source, finding->sources) {
        g_autofree char *label =
            g_strdup_printf("%u source line%s of", source->lines->len, plural(source->lines->len));
        add_item(out, label, shell_word(source->file));
    }
}

static void list_recording(GString *out, const struct recording *recording)
{
    g_string_append(out,
                    "The rr trace holds all that the run took in: those variables, the answers "
                    "of the kernel,\nand copies of jostle's library and:\n");
    for (guint i = 0; i < recording->modules->len; i++)
        add_item(out, "", shell_word(((const struct module *)recording->modules->pdata[i])->path));
    if (recording->files->len || recording->unwatched->len)
        g_string_append(out, "It also holds what the run read of:\n");
    for (guint i = 0; i < recording->files->len; i++)
        add_item(out, "", shell_word(recording->files->pdata[i]));
    for (guint i = 0; i < recording->unwatched->len; i++)
        add_item(out, "files that jostle could not list, opened by",
                 shell_word(recording->unwatched->pdata[i]));
}

static char *contents_text(const struct bundle *bundle)
{
    GString *out = g_string_new(NULL);
    list_finding(out, bundle->finding);
    g_string_append(out, "The manifest holds the versions of jostle, the system and rr, and the "
                         "modules' build-ids.\n");
    if (bundle->recording)
        list_recording(out, bundle->recording);
    return g_string_free(out, false);
}

static void add_trace_instructions(GString *out, const struct bundle *bundle)
{
    const bool is_software = bundle->recording->counters == RR_SOFTWARE;
    g_string_append_printf(
        out,
        TRACE_FOLDER
        " is a recording of the failure, and needs none of the original programs.\n"
        "'jostle debug' opens it, and 'reverse-continue' then runs backwards. Without jostle,\n"
        "gdb has symbols only for the program and for libraries that are installed:\n\n"
        "    rr replay%s --goto-exit --onfork %d " TRACE_FOLDER "\n\n"
        "The recording begins in a small launcher, so start from its end as above.\n"
        "It was made by %s, with %s.\n",
        is_software ? " -W" : "", bundle->recording->failure_pid, bundle->rr->version,
        is_software ? "software counters,\nwhich only github.com/sidkshatriya/rr.soft has"
                    : "hardware counters");
}

static char *readme_text(const struct bundle *bundle)
{
    g_autofree char *failure = failure_words(bundle->finding);
    g_autofree char *command = shell_command(bundle->finding->target->argv);
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_printf(
        out,
        "jostle " JOSTLE_VERSION " found a failure (%s) in:\n\n    %s\n\n"
        "Read report.txt, or open report.html for the timeline. " CONTENTS_FILE " lists what is "
        "here.\nIn this folder, or with the archive's name in place of the dot:\n\n"
        "    jostle report .                   show the report; runs nothing\n"
        "    jostle replay . -- COMMAND...     try the schedule on a build of your own\n"
        "    jostle debug .                    stop in gdb at the failure; asks first\n\n",
        failure, command);
    if (bundle->recording)
        add_trace_instructions(out, bundle);
    else
        g_string_append_printf(out, "There is no rr trace: %s.\n", bundle->why_none);
    return printable_text(out->str);
}

static json_t *text_json(const char *text)
{
    return printable_json(g_strdup(text ? text : "unknown"));
}

static json_t *modules_json(const struct bundle *bundle)
{
    json_t *modules = json_object();
    FINDING_EACH (module, module, bundle->finding->modules) {
        g_autofree char *path = printable_text(module->path);
        json_object_set_new(modules, path, text_json(module->identity));
    }
    for (guint i = 0; bundle->recording && i < bundle->recording->modules->len; i++) {
        const struct module *module = bundle->recording->modules->pdata[i];
        g_autofree char *path = printable_text(module->path);
        json_object_set_new(modules, path, text_json(module->identity));
    }
    return modules;
}

static json_t *trace_json(const struct bundle *bundle)
{
    const struct recording *recording = bundle->recording;
    json_t *pids = json_array();
    for (guint i = 0; i < recording->intervention_pids->len; i++)
        json_array_append_new(
            pids, json_integer(g_array_index(recording->intervention_pids, int32_t, i)));
    json_t *copies = json_object();
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, recording->copies);
    for (void *path, *name; g_hash_table_iter_next(&walk, &path, &name);)
        json_object_set_new(copies, path, json_string(name));
    return json_pack("{sosssisoso}", "rr", text_json(bundle->rr->version), "counters",
                     recording->counters == RR_SOFTWARE ? "software" : "hardware", "failure_pid",
                     recording->failure_pid, "intervention_pids", pids, "copies", copies);
}

static char *manifest_text(const struct bundle *bundle)
{
    struct utsname system = {0};
    uname(&system);
    g_autofree char *distribution = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
    json_auto_t *manifest = json_pack(
        "{sssososssoso}", "jostle", JOSTLE_VERSION, "distribution", text_json(distribution),
        "kernel", text_json(system.release), "glibc", gnu_get_libc_version(), "build_ids",
        modules_json(bundle), bundle->recording ? "trace" : "no_trace",
        bundle->recording ? trace_json(bundle) : text_json(bundle->why_none));
    return json_dumps(manifest, JSON_INDENT(2));
}

static char *report_text(const struct bundle *bundle, const char *format)
{
    return report_render(report_format_named(format, NULL), &bundle->finding, 1, NULL);
}

static gint by_name(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void add_recording_names(GPtrArray *names, const char *folder)
{
    g_autofree char *trace = g_build_filename(folder, TRACE_FOLDER, NULL);
    g_autoptr(GDir) entries = g_dir_open(trace, 0, NULL);
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        g_ptr_array_add(found, g_build_filename(TRACE_FOLDER, name, NULL));
    g_ptr_array_sort(found, by_name);
    g_ptr_array_add(names, g_strdup(MOVED_CODE_FILE));
    g_ptr_array_extend(names, found, NULL, NULL);
}

/* The finding comes first, so that a reader need not go through the trace for it. */
static bool write_files(const struct bundle *bundle, const char *contents, GPtrArray *names,
                        GError **error)
{
    const struct {
        const char *name;
        char *text;
    } files[] = {{FINDING_FILE, finding_to_json(bundle->finding)},
                 {TIMELINE_FILE, timeline_to_json(bundle->finding)},
                 {MANIFEST_FILE, manifest_text(bundle)},
                 {README_FILE, readme_text(bundle)},
                 {CONTENTS_FILE, g_strdup(contents)},
                 {"report.txt", report_text(bundle, "text")},
                 {"report.md", report_text(bundle, "md")},
                 {"report.html", report_text(bundle, "html")},
                 {"perfetto.json", report_text(bundle, "perfetto")}};
    bool written = true;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *text = files[i].text;
        g_autofree char *path = g_build_filename(bundle->folder, files[i].name, NULL);
        written = written && g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE,
                                                      S_IRUSR | S_IWUSR, error);
        g_ptr_array_add(names, g_strdup(files[i].name));
    }
    return written;
}

char *bundle_write(const struct bundle *bundle, int fd, GError **error)
{
    const struct archive_library *library = archive_library(error);
    g_autofree char *contents = contents_text(bundle);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (!library || !write_files(bundle, contents, names, error))
        return NULL;
    if (bundle->recording)
        add_recording_names(names, bundle->folder);
    g_ptr_array_add(names, NULL);
    g_autofree char *top =
        g_strdup_printf("jostle-%s-%04x", failure_kind_name(bundle->finding->failure.kind),
                        finding_tag(bundle->finding));
    return library->pack(fd, top, bundle->folder, (char *const *)names->pdata, error)
               ? g_steal_pointer(&contents)
               : NULL;
}
