#include "finding/format.h"
#include "finding_sample.h"

static struct finding *reopen(const char *text)
{
    g_autoptr(GError) error = NULL;
    struct finding *finding = finding_from_json(text, strlen(text), &error);
    cr_assert(finding, "%s", error->message);
    return finding;
}

static void assert_damaged(const char *text, size_t size, const char *reason)
{
    g_autoptr(GError) error = NULL;
    cr_assert_null(finding_from_json(text, size, &error), "opened despite: %s", reason);
    assert_contains(error->message, reason);
}

static GString *sample_text(void)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    g_autofree char *text = finding_to_json(finding);
    return g_string_new(text);
}

static void assert_edit_refused(const char *from, const char *to, const char *reason)
{
    g_autoptr(GString) text = sample_text();
    cr_assert_eq(g_string_replace(text, from, to, 1), 1, "no %s in %s", from, text->str);
    assert_damaged(text->str, text->len, reason);
}

Test(finding_format, any_bytes_and_large_numbers_come_back)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    finding->target->random_seed = UINT64_MAX;
    finding->target->realtime = 1798860000123456789;
    finding->target->input = g_bytes_new_static("\0\1\2", 3);
    target_add_injector(finding->target, "stall", "/lib/\xfe.so", "max=2s", true);
    g_array_append_vals(FINDING_ITEM(finding->modules, module, 0)->armed,
                        ((uint64_t[]){0x10, 0xffffffffff}), 2);
    g_autofree char *text = finding_to_json(finding);
    cr_assert(g_utf8_validate(text, -1, NULL));

    g_autoptr(finding_t) copy = reopen(text);
    cr_assert_str_eq(copy->target->argv[2], HOSTILE);
    cr_assert_str_eq(FINDING_ITEM(copy->modules, module, 0)->path, "/project/\xff/bank");
    cr_assert(g_bytes_equal(copy->output, finding->output));
    cr_assert(g_bytes_equal(copy->target->input, finding->target->input));
    cr_assert_eq(copy->target->random_seed, UINT64_MAX);
    cr_assert_eq(copy->target->realtime, 1798860000123456789);
    cr_assert_eq(copy->failure.cause, finding->failure.cause);
    cr_assert_eq(g_array_index(FINDING_ITEM(copy->modules, module, 0)->armed, uint64_t, 1),
                 0xffffffffff);
    g_autofree char *again = finding_to_json(copy);
    cr_assert_str_eq(again, text);
}

Test(finding_format, opens_after_an_editor_has_saved_it)
{
    g_autoptr(GString) text = sample_text();
    json_auto_t *json = json_loads(text->str, 0, NULL);
    json_object_set_new(json, "added by a later release", json_array());
    g_autofree char *sorted = json_dumps(json, JSON_SORT_KEYS | JSON_ENSURE_ASCII | JSON_INDENT(8));
    g_autoptr(GString) edited = g_string_append(g_string_new("\xef\xbb\xbf"), sorted);
    g_string_replace(edited, "\n", "\r\n", 0);
    g_autoptr(finding_t) copy = reopen(edited->str);
    g_autofree char *again = finding_to_json(copy);
    cr_assert_str_eq(again, text->str);
}

Test(finding_format, refuses_every_truncation)
{
    g_autoptr(GString) text = sample_text();
    for (size_t size = 0; size + 1 < text->len; size++)
        assert_damaged(text->str, size, "line ");
}

Test(finding_format, says_what_is_wrong)
{
    assert_edit_refused("\"version\": 3", "\"version\": 4", "needs a newer jostle");
    assert_edit_refused("jostle-finding", "something", "\"format\"");
    assert_edit_refused("\"schedule\"", "\"plan\"", "\"schedule\" is missing");
    assert_edit_refused("\"hold\"", "\"teleport\"", "in \"schedule\", \"action\" has a value");
    assert_edit_refused("\"occurrence\": 1", "\"occurrence\": -1", "\"occurrence\"");
    assert_edit_refused("\"occurrence\": 1", "\"occurrence\": 4294967296", "\"occurrence\"");
    assert_edit_refused("\"holder\": 1", "\"holder\": 2", "\"holder\" refers to an entry");
    assert_edit_refused("\"aspect\": \"before\"", "\"aspect\": \"injector\"", "does not list");
    assert_edit_refused("\"0x1002\"", "\"0x10000000000\"", "address");
    assert_edit_refused("\"deadlock\"", "\"none\"", "no failure");
}

Test(finding_format, refuses_deep_nesting_and_excess_before_parsing)
{
    g_autofree char *deep = g_strnfill(100000, '[');
    assert_damaged(deep, strlen(deep), "nested more than 32 deep");
    g_autoptr(GString) wide = g_string_new("[");
    while (wide->len < 9000000)
        g_string_append_len(wide, "{},{},{},{},{},{},{},{},", 24);
    assert_damaged(wide->str, wide->len, "more values than fit");
}

Test(finding_format, brackets_in_text_are_not_nesting)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    g_autofree char *brackets = g_strnfill(100, '[');
    finding->test = g_strconcat("\\\"", brackets, NULL);
    g_autofree char *text = finding_to_json(finding);
    g_autoptr(finding_t) copy = reopen(text);
    cr_assert_str_eq(copy->test, finding->test);
}

Test(finding_format, a_timeline_comes_back_only_for_its_own_finding)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    g_autoptr(finding_t) copy = sample_deadlock();
    FINDING_ITEM(finding->events, event, 3)->waker = 0;
    FINDING_ITEM(finding->events, event, 4)->object = INDEX_NONE;
    g_autofree char *text = timeline_to_json(finding);
    cr_assert(timeline_from_json(copy, text, strlen(text), NULL));
    g_autofree char *again = timeline_to_json(copy);
    cr_assert_str_eq(again, text);

    copy->stamp++;
    cr_assert(timeline_from_json(copy, text, strlen(text), NULL));
    cr_assert_eq(copy->events->len, 0);
}

Test(finding_format, refuses_an_event_of_an_unknown_thread)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    FINDING_ITEM(finding->events, event, 1)->thread = 2;
    g_autofree char *text = timeline_to_json(finding);
    g_autoptr(GError) error = NULL;
    cr_assert_not(timeline_from_json(finding, text, strlen(text), &error));
    assert_contains(error->message, "event 2");
    cr_assert_eq(finding->events->len, 0);
}

Test(finding_format, earlier_flags_give_the_edition)
{
    static const char *const flags[] = {"", "\"skips_waiting\": true,",
                                        "\"skips_waiting\": true, \"hears_actions\": true,"};
    for (uint32_t edition = 0; edition < G_N_ELEMENTS(flags); edition++) {
        g_autoptr(GString) text = sample_text();
        g_autofree char *start = g_strconcat("\"target\": {", flags[edition], NULL);
        cr_assert_eq(g_string_replace(text, "\"target\": {", start, 1), 1);
        g_autoptr(finding_t) finding = reopen(text->str);
        cr_assert_eq(finding->target->edition, edition);
    }
    assert_edit_refused("\"edition\": 0", "\"edition\": 99", "needs a newer jostle");
}
