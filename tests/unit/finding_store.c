#include "finding_sample.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Hidden ones too. */
static unsigned count_entries(const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(scratch_path(folder), 0, NULL);
    unsigned count = 0;
    while (g_dir_read_name(entries))
        count++;
    return count;
}

static unsigned count_whole_findings(void)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    g_autoptr(GError) error = NULL;
    cr_assert(finding_load_all(findings, scratch_path("out"), &error), "%s", error->message);
    for (guint i = 0; i < findings->len; i++) {
        struct finding *finding = findings->pdata[i];
        cr_assert(finding_load_timeline(finding, NULL));
        cr_assert_eq(finding->events->len, 6);
    }
    return findings->len;
}

static pid_t start_saving(unsigned times)
{
    const char *out = scratch_path("out");
    const pid_t child = fork();
    if (child != 0)
        return child;
    g_random_set_seed((guint32)getpid());
    struct finding *finding = sample_deadlock();
    while (times-- > 0)
        if (!finding_save(finding, out, NULL))
            _exit(1);
    _exit(0);
}

Test(finding_store, two_searches_in_one_folder_never_overwrite)
{
    const pid_t children[] = {start_saving(15), start_saving(15)};
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        int status;
        cr_assert_eq(waitpid(children[i], &status, 0), children[i]);
        cr_assert_eq(status, 0);
    }
    cr_assert_eq(count_whole_findings(), 30);
    cr_assert_eq(count_entries("out"), 30);
}

Test(finding_store, a_kill_leaves_only_whole_findings_and_the_next_save_tidies_up)
{
    for (unsigned i = 0; i < 25; i++) {
        const pid_t child = start_saving(1000);
        g_usleep(500 + i * 170);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    write_text("out/.jostle-partial-abcdef/finding.json", "{\"format\": ");
    const unsigned whole = count_whole_findings();
    waitpid(start_saving(1), NULL, 0);
    cr_assert_eq(count_entries("out"), whole + 1);
}

Test(finding_store, a_failed_write_leaves_nothing_new_and_keeps_the_old)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    g_autofree char *folder = finding_save(finding, scratch_path("out"), NULL);
    finding->test = g_strnfill(1 << 20, 'x');
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit old;
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 19, old.rlim_max});
    g_autoptr(GError) error = NULL;
    g_autofree char *second = finding_save(finding, scratch_path("out"), &error);
    const bool updated = finding_update(finding, folder, NULL);
    setrlimit(RLIMIT_FSIZE, &old);

    cr_assert(!second && !updated);
    assert_contains(error->message, "cannot save the finding");
    cr_assert_eq(count_entries("out"), 1);
    cr_assert_eq(count_entries(strstr(folder, "out/deadlock-")), 2);
    cr_assert_eq(count_whole_findings(), 1);
}

Test(finding_store, an_update_replaces_it_in_place)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    g_autofree char *folder = finding_save(finding, scratch_path("out"), NULL);
    finding->test = g_strdup("second");
    finding->stamp++;
    cr_assert(finding_update(finding, folder, NULL));
    g_autoptr(finding_t) loaded = finding_load(formatted("%s/finding.json", folder), NULL);
    cr_assert_str_eq(loaded->test, "second");
    cr_assert_eq(count_whole_findings(), 1);
}

static void assert_not_loaded(const char *path, const char *reason)
{
    g_autoptr(GError) error = NULL;
    cr_assert_null(finding_load(path, &error));
    assert_contains(error->message, reason);
    assert_lacks(error->message, "\n");
}

Test(finding_store, refuses_what_is_not_a_finding)
{
    assert_not_loaded(scratch_path("missing"), "No such file");
    cr_assert_eq(mkfifo(scratch_path("pipe"), 0600), 0);
    assert_not_loaded(scratch_path("pipe"), "not a file");
    cr_assert_eq(truncate(write_text("huge/finding.json", ""), 1L << 30), 0);
    assert_not_loaded(scratch_path("huge"), "larger than 256 MiB");
    assert_not_loaded(write_text("empty.json", ""), "cut short");
}
