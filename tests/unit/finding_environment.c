#include "finding/environment.h"
#include "finding/words.h"
#include "finding_sample.h"

#define ENVIRONMENT(...) ((char *const *)WORDS(__VA_ARGS__))

Test(finding_environment, keeps_safe_names_switches_and_what_was_asked_for)
{
    cr_assert(environment_keeps("LD_LIBRARY_PATH", "/opt/lib", NULL));
    cr_assert(environment_keeps("USE_POOL", "TRUE", NULL));
    cr_assert(environment_keeps("WORKERS", "16", NULL));
    cr_assert(environment_keeps("MODE", "fast", WORDS("MODE")));
    cr_assert_not(environment_keeps("MODE", "fast", WORDS("MODEL")));
    cr_assert_not(environment_keeps("PIN", "1234", NULL));
    cr_assert_not(environment_keeps("PATH_TOKEN", "truest", NULL));
}

Test(finding_environment, hides_values_that_the_target_prints)
{
    const char printed[] = "at /usr: a\0 s3cr3t-long-tail s3cr3t-long hunter production kept-value";
    g_autoptr(GString) text = g_string_new_len(printed, sizeof printed - 1);
    environment_redact(text,
                       ENVIRONMENT("SHORT=s3cr3t-long", "LONG=s3cr3t-long-tail", "DB_PASS=hunter",
                                   "STAGE=production", "KEY_DIR=/usr", "MINE=kept-value", "BROKEN"),
                       WORDS("MINE"));
    cr_assert_str_eq(text->str, "at /usr: a");
    cr_assert_str_eq(text->str + 11, " ${LONG} ${SHORT} ${DB_PASS} production kept-value");
}

Test(finding_environment, the_replay_command_names_what_is_needed_without_leaking)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    environment_record(finding, ENVIRONMENT("POOL=true", "TOKEN=s3cr3t", "MODE=a b", "OTHER=1"),
                       WORDS("MODE"), WORDS("POOL", "TOKEN", "MODE"));
    finding->path = g_strdup("my out/deadlock-1");
    g_autofree char *command = replay_command(finding);
    cr_assert_str_eq(command,
                     "POOL=true TOKEN=\"$TOKEN\" MODE='a b' jostle replay 'my out/deadlock-1'");
}

Test(finding_environment, restores_kept_values_over_or_under_the_current_ones)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    environment_record(finding, ENVIRONMENT("POOL=true", "TOKEN=old-secret"), NULL, NULL);
    char *const *now = ENVIRONMENT("POOL=false", "TOKEN=new-secret");
    g_auto(GStrv) over = environment_restore(finding, now, true);
    g_auto(GStrv) under = environment_restore(finding, now, false);
    g_auto(GStrv) alone = environment_restore(finding, NULL, true);
    cr_assert(g_strv_equal((const char *const *)over, WORDS("POOL=true", "TOKEN=new-secret")));
    cr_assert(g_strv_equal((const char *const *)under, (const char *const *)now));
    cr_assert(g_strv_equal((const char *const *)alone, WORDS("POOL=true")));
}

static const char *redacted(const char *printed, const char *entry)
{
    g_autoptr(GString) text = g_string_new(printed);
    environment_redact(text, ENVIRONMENT(entry), NULL);
    return formatted("%s", text->str);
}

Test(finding_environment, hides_parts_of_secrets)
{
    static const char *const cases[][3] = {
        {"DB=pg://app:pw1x@db/shop", "is pw1x on db", "is ${part of DB} on db"},
        {"DB=pg://app:p%40ss@db/shop", "is p@ss", "is ${part of DB}"},
        {"DB=pg://app:a@b!c@db/shop", "is a@b!c", "is ${part of DB}"},
        {"DB=app:letmein@tcp(db)/shop", "is letmein", "is ${part of DB}"},
        {"DB=host=db password='let me in' x=1", "let me in, db", "${part of DB}, db"},
        {"APP={\"api_key\": \"opensesame\"}", "opensesame", "${part of APP}"},
        {"API=https://h/v1?token=opensesame&x=1", "opensesame h", "${part of API} h"},
        {"HOOK=https://h/T1/aB3dE5fG7hI9jK1l", "aB3dE5fG7hI9jK1l", "${part of HOOK}"},
        {"KEY=first-line\nZg==\n", "  first-line\n  Zg==", "  ${part of KEY}\n  ${part of KEY}"},
        {"TOKEN=abcdefghijklmnopq", "abcdefghij... abc", "${part of TOKEN}... abc"},
        {"PASS=opensesame", "Basic dTpvcGVuc2VzYW1l", "Basic ${part of PASS}"},
        {"PASS=opensesame", "dXNlcjpvcGVuc2VzYW1lQGhvc3Q=", "dXNl${part of PASS}c3Q="},
        {"KEY_FILE=/usr/absent/file", "/usr/absent/other", "/usr/absent/other"},
        {"SITE=https://example.invalid/a", "example.invalid", "example.invalid"},
        {"A=", "at pg://app:typed@db:5/x http://h:80/a@b",
         "at pg://app:[hidden]@db:5/x http://h:80/a@b"},
        {"A=", "-----BEGIN PRIVATE KEY-----\nmade up\n-----END x",
         "-----BEGIN PRIVATE KEY-----[hidden]-----END x"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_expect_str_eq(redacted(cases[i][1], cases[i][0]), cases[i][2], "with %s: %s",
                         cases[i][0], redacted(cases[i][1], cases[i][0]));
}

Test(finding_environment, a_typed_secret_stays_out_of_the_command_and_the_output)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    struct target *target = finding->target;
    g_strfreev(target->argv);
    target->argv = g_strdupv(
        (GStrv)WORDS("API_KEY=madeUp123", "t --password='madeUp456'; :", "--token=identifier",
                     "--token=12345678", "--secret=keys1234/a", "--token=$T12345678"));
    g_auto(GStrv) environment = environment_with_typed(target);
    g_autoptr(GString) output = g_string_new("bad madeUp456");
    environment_redact(output, environment, NULL);
    cr_assert_str_eq(output->str, "bad ${JOSTLE_PASSWORD_2}");
    environment_mask(target, NULL, NULL);
    cr_assert(
        g_strv_equal((const char *const *)target->argv,
                     WORDS("API_KEY=${jostle:JOSTLE_PASSWORD_1}",
                           "t --password='${jostle:JOSTLE_PASSWORD_2}'; :", "--token=identifier",
                           "--token=12345678", "--secret=keys1234/a", "--token=$T12345678")));
}

Test(finding_environment, a_typed_token_with_dots_or_slashes_is_masked_but_not_a_path)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    struct target *target = finding->target;
    g_strfreev(target->argv);
    target->argv = g_strdupv(
        (GStrv)WORDS("--token=eyJhbGciOi.eyJzdWIiOiIxIn0.MadeUp-Sig", "--secret",
                     "Made7Up/KeyInBase64+AbCdEfGh==", "--token=config/tokens/Staging2024.txt"));
    environment_mask(target, NULL, NULL);
    cr_assert(g_strv_equal((const char *const *)target->argv,
                           WORDS("--token=${jostle:JOSTLE_PASSWORD_1}", "--secret",
                                 "${jostle:JOSTLE_PASSWORD_2}",
                                 "--token=config/tokens/Staging2024.txt")));
}

Test(finding_environment, a_typed_password_is_masked_whatever_its_shape)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    struct target *target = finding->target;
    g_strfreev(target->argv);
    target->argv = g_strdupv((GStrv)WORDS("PGPASSWORD=letmein", "--password", "a.b/c",
                                          "t --passphrase='two words'; :", "--password", "--quiet",
                                          "--password=/dev/null", "--ask-password=no"));
    environment_mask(target, NULL, NULL);
    g_autofree char *command = g_strjoinv(" ", target->argv);
    cr_assert_str_eq(
        command, "PGPASSWORD=${jostle:JOSTLE_PASSWORD_1} --password ${jostle:JOSTLE_PASSWORD_2} "
                 "t --passphrase='${jostle:JOSTLE_PASSWORD_3}'; : --password --quiet "
                 "--password=/dev/null --ask-password=no");
}

Test(finding_environment, a_secret_in_a_typed_header_or_in_json_is_masked)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    struct target *target = finding->target;
    g_strfreev(target->argv);
    target->argv = g_strdupv((GStrv)WORDS(
        "Authorization: Bearer made.up-Token", "t -H 'X-Api-Key: madeUp123' x",
        "{\"password\": \"let me in\",\"api_key\":\"madeUp456\",\"token\":\"identifier\"}",
        "Authorization: Bearer $TOKEN_OF_MINE", "token: identifier"));
    environment_mask(target, NULL, NULL);
    g_autofree char *command = g_strjoinv(" ", target->argv);
    cr_assert_str_eq(command,
                     "Authorization: Bearer ${jostle:JOSTLE_PASSWORD_1} "
                     "t -H 'X-Api-Key: ${jostle:JOSTLE_PASSWORD_2}' x "
                     "{\"password\": \"${jostle:JOSTLE_PASSWORD_3}\","
                     "\"api_key\":\"${jostle:JOSTLE_PASSWORD_4}\",\"token\":\"identifier\"} "
                     "Authorization: Bearer $TOKEN_OF_MINE token: identifier");
}

Test(finding_environment, a_typed_secret_is_kept_on_request)
{
    g_autoptr(finding_t) finding = sample_deadlock();
    struct target *target = finding->target;
    g_strfreev(target->argv);
    target->argv = g_strdupv((GStrv)WORDS("x://u:typed@h --token=madeUp123"));
    environment_mask(target, NULL, WORDS("JOSTLE_PASSWORD_1"));
    cr_assert_str_eq(target->argv[0], "x://u:typed@h --token=${jostle:JOSTLE_PASSWORD_2}");
}

Test(finding_environment, secrets_in_the_command_are_masked_and_put_back)
{
    const char *const *typed = WORDS("t", "--pw=letmein", "x://u:typed@h", "x://u:$PW@h");
    g_autoptr(finding_t) finding = sample_deadlock();
    struct target *target = finding->target;
    g_strfreev(target->argv);
    target->argv = g_strdupv((GStrv)typed);
    environment_mask(target, ENVIRONMENT("DB=pg://app:letmein@db"), NULL);
    environment_record(finding, ENVIRONMENT("DB=pg://app:letmein@db"), NULL, NULL);
    cr_assert(g_strv_equal(
        (const char *const *)target->argv,
        WORDS("t", "--pw=${jostle:DB:9:7}", "x://u:${jostle:JOSTLE_PASSWORD_1}@h", "x://u:$PW@h")));
    g_strfreev(target->environment);
    target->environment =
        g_strdupv((GStrv)WORDS("DB=pg://app:letmein@db", "JOSTLE_PASSWORD_1=typed"));
    cr_assert_null(environment_unmask(finding, target));
    cr_assert(g_strv_equal((const char *const *)target->argv, typed));
}

Test(finding_environment, a_secret_after_an_option_or_in_an_injector_is_masked)
{
    const char *const *typed = WORDS("--token", "madeUp123", "plain1234", "t --api-key madeUp456",
                                     "--no-password", "shop12345", "the token ab12345678");
    g_autoptr(finding_t) finding = sample_deadlock();
    struct target *target = finding->target;
    g_strfreev(target->argv);
    target->argv = g_strdupv((GStrv)typed);
    g_array_set_size(target->injectors, 0);
    target_add_injector(target, "mine", NULL, "path=/a/opensesame,token=madeUp789,n=1", true);
    const struct injector_use *use = &g_array_index(target->injectors, struct injector_use, 0);
    g_auto(GStrv) environment = environment_with_typed(target);
    environment_mask(target, ENVIRONMENT("KEY=opensesame"), NULL);
    environment_record(finding, ENVIRONMENT("KEY=opensesame"), NULL, NULL);
    cr_assert(g_strv_equal((const char *const *)target->argv,
                           WORDS("--token", "${jostle:JOSTLE_PASSWORD_1}", "plain1234",
                                 "t --api-key ${jostle:JOSTLE_PASSWORD_2}", "--no-password",
                                 "shop12345", "the token ab12345678")));
    cr_assert_str_eq(use->options, "path=/a/${jostle:KEY},token=${jostle:JOSTLE_PASSWORD_3},n=1");
    g_strfreev(target->environment);
    target->environment = g_environ_setenv(g_strdupv(environment), "KEY", "opensesame", true);
    cr_assert_null(environment_unmask(finding, target));
    cr_assert(g_strv_equal((const char *const *)target->argv, typed));
    cr_assert_str_eq(use->options, "path=/a/opensesame,token=madeUp789,n=1");
}

Test(finding_environment, a_safe_variable_that_holds_a_secret_is_kept_only_on_request)
{
    g_autoptr(finding_t) finding = finding_new();
    environment_record(finding,
                       ENVIRONMENT("KEY=opensesame", "LD_LIBRARY_PATH=/usr/opensesame/lib",
                                   "RUBYLIB=x://u:typed@h", "PATH=/bin", "GEM_HOME=/opensesame"),
                       WORDS("GEM_HOME"), NULL);
    g_auto(GStrv) kept = environment_restore(finding, NULL, true);
    cr_assert(g_strv_equal((const char *const *)kept, WORDS("PATH=/bin", "GEM_HOME=/opensesame")));
}
