/* Users' own injectors, starting from the one in the manual. */
#include "support/support.h"

static const char *tutorial_source(void)
{
    const char *start = strstr(read_text(source_path("docs/writing-injectors.md")), "```c\n") + 5;
    return formatted("%.*s", (int)(strstr(start, "```") - start), start);
}

static void build_plugin(const char *source)
{
    write_text("full_disk.c", source);
    assert_status(RUN("cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-I",
                      source_path("kit/include"), "-o", "full_disk.so", "full_disk.c"),
                  0);
}

#define SAVES "sh", "-ec", "for line in one two three; do echo $line >>\"$TMPDIR/log\"; done"

Test(plugin, the_tutorial_is_searched_shrunk_and_replayed)
{
    g_auto(GStrv) lines = g_strsplit(tutorial_source(), "\n", -1);
    cr_assert_lt(g_strv_length(lines), 40);
    build_plugin(tutorial_source());
    const struct outcome *found =
        assert_found("exit", "--inject", "./full_disk.so:from=4", "--runs", "50", "--", SAVES);
    cr_assert_eq(result_integer(found, "interventions"), 1);
    assert_contains(found->err, "finds the disk full");
    assert_replays(finding_of(found), 10);
    assert_passes("--runs", "20", "--", SAVES);
}

Test(plugin, one_that_never_fires_is_an_error)
{
    build_plugin(tutorial_source());
    assert_refused(SEARCH("--inject", "./full_disk.so:from=100", "--runs", "5", "--", SAVES),
                   "never had a chance");
}

Test(plugin, one_for_another_version_is_refused)
{
    g_autoptr(GString) source = g_string_new(tutorial_source());
    g_string_replace(source, "JOSTLE_ABI", "JOSTLE_ABI + 1", 1);
    build_plugin(source->str);
    assert_refused(SEARCH("--inject", "./full_disk.so", "--", SAVES), "full_disk.so");
}
