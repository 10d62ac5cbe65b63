/* One bug has one cause, and another bug has another. */
#include "verdicts.h"

/* Makes a finding as format version 1 has it. */
static const char *made_old(const char *finding)
{
    json_auto_t *json = json_load_file(formatted("%s/finding.json", finding), 0, NULL);
    json_t *failure = json_object_get(json, "failure");
    json_object_set(failure, "cause", json_object_get(failure, "coarse_cause"));
    json_object_del(failure, "coarse_cause");
    json_object_set_new(json, "version", json_integer(1));
    g_autofree char *text = json_dumps(json, 0);
    return write_text("old/finding.json", text);
}

/* The command fails in one way under BROKEN=index, and in another under BROKEN=journal. */
static void assert_two_causes(const char *kind, const char *const *arguments)
{
    set_variable("BROKEN", "index");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "--ignore", "known", "--no-shrink", "--runs", "20", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    const char **search = (const char **)words;
    const char *finding = finding_of(require_failure(search_with(search + 2), kind));
    const char *const forms[] = {finding, made_old(finding)};
    g_free(words[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        search[1] = forms[i];
        set_variable("BROKEN", "index");
        assert_contains(require_pass(search_with(search))->err, "ignored:");
        assert_replays(forms[i], 1);
        set_variable("BROKEN", "journal");
        require_failure(search_with(search), kind);
    }
    words[1] = g_strdup("");
}

Test(causes, two_callers_of_exit)
{
    assert_two_causes("exit", WORDS(ENDING("two_checks")));
}

Test(causes, two_messages_of_a_script)
{
    assert_two_causes("exit", WORDS(SCRIPT("echo the $BROKEN is damaged at $$; exit 1")));
}

Test(causes, two_lines_that_are_failures)
{
    assert_two_causes("check",
                      WORDS("--fail-on-output", "ERROR", SCRIPT("echo ERROR in $BROKEN of $$")));
}

Test(causes, two_complaints_of_a_check)
{
    assert_two_causes("check", WORDS("--check", "echo bad $BROKEN; false", "--", "true"));
}

Test(causes, two_endless_loops)
{
    const char *finding =
        finding_of(assert_found("livelock", "--no-shrink", LOOP("either", "yields")));
    const char *const forms[] = {finding, made_old(finding)};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        assert_contains(
            assert_passes("--ignore", forms[i], "--runs", "6", LOOP("either", "yields"))->err,
            "ignored:");
    assert_found("livelock", "--ignore", forms[0], "--ignore", forms[1], "--no-shrink",
                 LOOP("either"));
}

#define TWO_TESTS "echo 'not ok 1 - adds'; echo 'not ok 2 - takes'; exit 1"

Test(causes, a_test_that_always_fails_hides_no_other_in_its_run)
{
    const char *adds = finding_of(assert_found("exit", SCRIPT("echo 'not ok 1 - adds'; exit 1")));
    const char *takes = finding_of(assert_found("exit", "--ignore", adds, SCRIPT(TWO_TESTS)));
    assert_replays(takes, 1);
    assert_passes("--ignore", adds, "--ignore", takes, "--runs", "2", SCRIPT(TWO_TESTS));
    const struct outcome *all =
        assert_found("exit", "--keep-going", "--runs", "3", SCRIPT(TWO_TESTS));
    cr_assert_eq(json_array_size(json_object_get(all->result, "failures")), 2);
}

Test(causes, one_race_is_one_cause_whatever_it_loses)
{
    const struct outcome *outcome =
        assert_found("exit", "--keep-going", "--no-shrink", "--runs", "200", ENDING("loses_some"));
    const json_t *failures = json_object_get(outcome->result, "failures");
    cr_assert_eq(json_array_size(failures), 1);
    cr_assert_gt(json_integer_value(json_object_get(json_array_get(failures, 0), "count")), 5);
}
