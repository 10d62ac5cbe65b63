#include "commands/config_value.h"
#include "commands/run_config.h"
#include "support/support.h"

static const char *value_of(const char *text, enum value_kind kind)
{
    g_autofree char *value = config_value(text, kind, NULL);
    return formatted("%s", value ? value : "(refused)");
}

Test(config, quotes_and_comments_are_not_part_of_a_pattern)
{
    static const char *const forms[] = {
        " ERROR",  "\"ERROR\"",        "'ERROR' # ours", "ERROR  # it's ours", "ERROR\t#",
        "“ERROR”", "\"ERROR\" ; ours", "\"ERROR\"#ours", "\u00a0ERROR\u00a0"};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        cr_expect_str_eq(value_of(forms[i], VALUE_PATTERN), "ERROR", "%s", forms[i]);
}

Test(config, the_same_characters_inside_a_value_stay)
{
    static const char *const patterns[] = {"job#[0-9]+ can't start", "\"level\":\"error\"",
                                           "\\d; x", "http://host", "a \"b\""};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        cr_expect_str_eq(value_of(patterns[i], VALUE_PATTERN), patterns[i]);
    cr_expect_str_eq(value_of("'job # 7'", VALUE_PATTERN), "job # 7");
    cr_expect_str_eq(value_of("\"say \\\"no\\\"\"", VALUE_PATTERN), "say \"no\"");
    cr_expect_str_eq(value_of("\"./a b\" ' # c'", VALUE_COMMAND), "\"./a b\" ' # c'");
    cr_expect_str_eq(value_of("a\u00a0b", VALUE_PATTERN), "(?|a\u00a0b|a b)");
}

Test(config, a_pattern_that_could_mean_two_things_is_refused)
{
    static const char *const forms[] = {
        "\"ERROR", "ERROR #ours",    "ERROR# ours",  "ERROR ; ours", "ERROR // ours",
        "/ERROR/", "[\"A\", \"B\"]", "\"A\", \"B\"", "\"\\\\d+\"",   "",
        "# ours",  "\"\"",           "caf\xe9"};
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++)
        cr_expect_str_eq(value_of(forms[i], VALUE_PATTERN), "(refused)", "%s", forms[i]);
}

Test(config, other_values_take_quotes_and_any_comment)
{
    cr_expect_str_eq(value_of("2m ; enough", VALUE_PLAIN), "2m");
    cr_expect_str_eq(value_of("\"my out\" #here", VALUE_PLAIN), "my out");
    cr_expect_str_eq(value_of("\"grep -q ok\"  # ours", VALUE_COMMAND), "grep -q ok");
}

Test(config, a_second_check_does_not_replace_the_first)
{
    static const GOptionEntry entries[] = {{.long_name = "check", .arg = G_OPTION_ARG_FILENAME},
                                           {0}};
    static const char text[] = "; ours\n  check = a\ncheck = b\n";
    g_autoptr(GError) error = NULL;
    cr_assert_null(config_parse("file", text, sizeof text - 1, entries, &error));
    assert_contains(error->message, "file:3: check is given twice");
}
