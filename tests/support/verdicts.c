/* Assertions about what a command did. */
#include "support.h"

void assert_status(const struct outcome *outcome, int status)
{
    cr_assert_eq(outcome->status, status, "expected status %d\n%s", status, outcome->description);
}

void assert_contains(const char *text, const char *part)
{
    cr_assert(strstr(text, part), "expected \"%s\" in:\n%.8000s", part, text);
}

void assert_lacks(const char *text, const char *part)
{
    cr_assert_null(strstr(text, part), "did not expect \"%s\" in:\n%.8000s", part, text);
}

void assert_refused(const struct outcome *outcome, const char *part)
{
    assert_status(outcome, 125);
    assert_contains(outcome->err, part);
}

static const json_t *result_member(const struct outcome *outcome, const char *key, json_type type)
{
    const json_t *member = json_object_get(outcome->result, key);
    cr_assert(member && json_typeof(member) == type, "the result has no proper \"%s\"\n%s", key,
              outcome->description);
    return member;
}

const char *result_string(const struct outcome *outcome, const char *key)
{
    return json_string_value(result_member(outcome, key, JSON_STRING));
}

int64_t result_integer(const struct outcome *outcome, const char *key)
{
    return json_integer_value(result_member(outcome, key, JSON_INTEGER));
}

static void require_member(const struct outcome *outcome, const char *key, const char *value)
{
    cr_assert_str_eq(result_string(outcome, key), value, "expected the %s to be %s\n%s", key, value,
                     outcome->description);
}

const struct outcome *search_with(const char *const *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "jostle", "run", "--json", NULL);
    if (!g_strv_contains(arguments, "--jobs"))
        g_strv_builder_add_many(builder, "--jobs", "1", NULL);
    if (!g_strv_contains(arguments, "--seed"))
        g_strv_builder_add_many(builder, "--seed", "1", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return INVOKE(.argv = (const char *const *)argv);
}

const struct outcome *require_failure(const struct outcome *outcome, const char *kind)
{
    assert_status(outcome, 1);
    require_member(outcome, "verdict", "failed");
    if (kind)
        require_member(outcome, "kind", kind);
    return outcome;
}

const struct outcome *require_pass(const struct outcome *outcome)
{
    assert_status(outcome, 0);
    require_member(outcome, "verdict", "passed");
    cr_assert_gt(result_integer(outcome, "runs"), 0, "%s", outcome->description);
    return outcome;
}

const char *finding_of(const struct outcome *outcome)
{
    return scratch_path(result_string(outcome, "finding"));
}

void assert_replays(const char *finding, unsigned times)
{
    const struct outcome *replay =
        JOSTLE("replay", finding, "--json", "--times", formatted("%u", times));
    require_failure(replay, NULL);
    cr_assert_eq(result_integer(replay, "reproduced"), times, "%s", replay->description);
}
