/* Runs the `console` blocks of the manual: each "$ " line is a command, and each line after it,
 * other than "...", is part of what that command prints. */
#include "support/support.h"

static unsigned follow(const char *page)
{
    g_auto(GStrv) lines = g_strsplit(read_text(source_path(page)), "\n", -1);
    const struct outcome *latest = NULL;
    unsigned commands = 0;
    bool inside = false;
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "```")) {
            inside = strcmp(*line, "```console") == 0;
        } else if (inside && g_str_has_prefix(*line, "$ ")) {
            latest = SHELL(*line + 2);
            cr_assert_leq(latest->status, g_str_has_prefix(*line, "$ jostle r"), "%s: %s", page,
                          latest->description);
            commands++;
        } else if (inside && latest && strcmp(*line, "...") != 0) {
            assert_contains(formatted("%s%s", latest->out, latest->err), *line);
        }
    }
    return commands;
}

Test(docs, the_tutorial_works)
{
    assert_status(RUN("ln", "-s", source_path("repros"), "repros"), 0);
    cr_assert_gt(follow("docs/tutorial.md"), 8);
}

Test(docs, every_link_leads_somewhere)
{
    g_autoptr(GRegex) link = g_regex_new("\\]\\(([^)#:]+)[)#]", 0, 0, NULL);
    g_auto(GStrv) pages = g_strsplit(
        SHELL(formatted("ls '%s'/*.md '%s'/*.md", source_path("."), source_path("docs")))->out,
        "\n", -1);
    unsigned links = 0;
    for (char **page = pages; **page; page++) {
        g_autofree char *folder = g_path_get_dirname(*page);
        g_autoptr(GMatchInfo) match = NULL;
        for (g_regex_match(link, read_text(*page), 0, &match); g_match_info_matches(match);
             g_match_info_next(match, NULL), links++) {
            g_autofree char *path = g_match_info_fetch(match, 1);
            cr_expect(file_exists(formatted("%s/%s", folder, path)), "%s links to %s", *page, path);
        }
    }
    cr_assert_gt(links, 20);
}

Test(docs, every_option_of_run_is_listed)
{
    const char *page = read_text(source_path("docs/running.md"));
    g_auto(GStrv) words = g_strsplit_set(JOSTLE("run", "--help")->out, " =\n", -1);
    for (char **word = words; *word; word++)
        if (g_str_has_prefix(*word, "--") && strlen(*word) > 2 && strcmp(*word, "--help") != 0)
            cr_expect(strstr(page, formatted("`%s", *word)), "docs/running.md lacks %s", *word);
}
