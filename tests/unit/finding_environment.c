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
