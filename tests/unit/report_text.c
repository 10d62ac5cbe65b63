#include "base/quote.h"
#include "explain/tell/explain.h"
#include "finding_sample.h"
#include "reports/report.h"

static const char *as_text(const struct finding *finding, unsigned width, bool colour)
{
    const struct report_entry entry = {.finding = finding, .count = 1};
    g_autoptr(GString) out = g_string_new(NULL);
    report_format_named("text", NULL)
        ->write(out, &(struct report){&entry, 1, width, colour, false});
    return formatted("%s", out->str);
}

Test(report_text, the_targets_bytes_cannot_drive_the_terminal)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    finding->test = g_strdup(HOSTILE "\xc2\x9b\xe2\x80\xae");
    FINDING_ITEM(finding->threads, thread, 1)->name = g_strdup(HOSTILE);
    explain(finding, NULL);
    const char *text = as_text(finding, 0, false);
    cr_assert(g_utf8_validate(text, -1, NULL));
    cr_assert_null(strpbrk(text, "\033\r"));
    assert_lacks(text, "\xc2\x9b");
    assert_lacks(text, "\xe2\x80\xae");
    assert_contains(text, "before\\x00</script><b>&amp;]]>```*x*\\x1b[2J\\x0d\\xff\\xfe");
    assert_contains(as_text(finding, 0, true), "\033[36m`a`\033[0m");
}

Test(report_text, prose_fits_the_width)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    g_clear_pointer(&finding->output, g_bytes_unref);
    g_clear_pointer(&finding->target->argv[2], g_free);
    explain(finding, NULL);
    g_auto(GStrv) lines = g_strsplit(as_text(finding, 40, false), "\n", -1);
    for (char **line = lines; *line; line++)
        cr_assert_leq(strlen(*line), 40, "%s", *line);
    assert_contains(as_text(finding, 0, false), "Deadlock: each waits for the next in the cycle");
}

Test(report_text, says_when_it_fails_unaided_or_does_not_always_repeat)
{
    g_autoptr(finding_t) unaided = sample_empty(FAILURE_EXIT);
    assert_lacks(as_text(unaided, 0, false), "on its own");
    unaided->history.plain_runs = unaided->history.plain_failures = 1;
    assert_contains(as_text(unaided, 0, false), "fails on its own");
    g_autoptr(finding_t) flaky = sample_deadlock();
    assert_lacks(as_text(flaky, 0, false), "on its own");
    assert_lacks(as_text(flaky, 0, false), "does not repeat");
    flaky->history.replays = 10;
    flaky->history.reproduced = 3;
    assert_contains(as_text(flaky, 0, false), "3 of 10 replays");
}

Test(report_text, merges_findings_by_cause)
{
    g_autoptr(finding_t) first = sample_deadlock();
    g_autoptr(finding_t) longer = sample_deadlock();
    g_autoptr(finding_t) other = sample_empty(FAILURE_TIMEOUT);
    sample_add_hold(longer, 1, OP_MUTEX_LOCK, 4);
    first->history = (struct finding_history){.times_seen = 1, .runs_seen = 100};
    longer->history = (struct finding_history){.times_seen = 7, .runs_seen = 300};
    const struct finding *const all[] = {longer, other, first};
    g_autofree char *text = report_render(report_format_named("text", NULL), all, 3, NULL);
    assert_contains(
        text, "It takes 1 intervention. Seen in 8 of 400 runs (2%). 2 findings have this cause.");
    assert_contains(text, "Timeout");
    assert_lacks(text, "2 interventions");
}

Test(report_text, a_shell_reads_back_every_quoted_word)
{
    const char *const words[] = {"plain",       "", "a b", "it's $(id) `id` *", "two\nlines\\",
                                 (HOSTILE "'1")};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        g_autofree char *quoted = shell_word(words[i]);
        cr_assert_null(strpbrk(quoted, "\n\033"));
        assert_status(RUN("bash", "-c", formatted("test %s = \"$0\"", quoted), words[i]), 0);
    }
}
