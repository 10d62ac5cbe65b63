#include "show.h"

static json_t *text_json(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : NULL;
}

static json_t *failure_json(const struct test_failure *failure)
{
    const struct finding *finding = failure->finding;
    return json_pack("{sssssosI}", "kind", failure_kind_name(finding->failure.kind), "diagnosis",
                     diagnosis_name(failure->diagnosis), "finding", text_json(finding->folder),
                     "interventions", (json_int_t)finding->schedule->len);
}

static json_t *test_json(const struct test *test, bool keep_going)
{
    json_t *result =
        json_pack("{sosssIsIsfso*so*so*}", "name", text_json(test->name), "verdict",
                  verdict_name(test->verdict), "runs", (json_int_t)test->runs, "schedules",
                  (json_int_t)test->schedules, "seconds", (double)test->spent / 1e9, "program",
                  text_json(test->program->name), "message", text_json(test->message), "skipped",
                  test->skipped ? json_true() : NULL);
    const struct test_failure *failure = test_failure_at(test, 0);
    if (failure)
        json_object_update_new(result, failure_json(failure));
    if (failure && keep_going) {
        json_t *all = json_array();
        for (guint i = 0; (failure = test_failure_at(test, i)); i++) {
            json_t *one = failure_json(failure);
            json_object_set_new(one, "count",
                                json_integer((json_int_t)failure->finding->history.times_seen));
            json_array_append_new(all, one);
        }
        json_object_set_new(result, "failures", all);
    }
    return result;
}

json_t *suite_json(const struct suite *suite)
{
    const enum verdict verdict = suite_verdict(suite);
    json_t *tests = json_array();
    const char *doubt = NULL;
    uint64_t schedules = 0;
    for (guint i = 0; i < suite->tests->len; i++) {
        const struct test *test = suite->tests->pdata[i];
        json_array_append_new(tests, test_json(test, suite->settings->trial.hunt.keep_going));
        schedules += test->schedules;
        if (!doubt && verdict == VERDICT_INCONCLUSIVE)
            doubt = test->message;
    }
    return json_pack("{sssfsIsIso*so}", "verdict", verdict_name(verdict), "seconds", suite->seconds,
                     "runs", (json_int_t)suite_count(suite).runs, "schedules",
                     (json_int_t)schedules, "message", text_json(doubt), "tests", tests);
}
