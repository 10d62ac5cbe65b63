/* Installing and packaging, and what comes with the command. */
#include "support/support.h"

#define MAKE(...)                                                           \
    assert_status(RUN("make", "-s", "-C", source_path("."),                 \
                      formatted("BUILD=%s", built_path(".")), __VA_ARGS__), \
                  0)

static void assert_finds_and_replays_unprivileged(const char *prefix)
{
    assert_status(RUN("cp", built_path("repros/catalog/three_lock_cycle"), "program"), 0);
    const char *jostle = formatted("%s/bin/jostle", scratch_path(prefix));
    assert_status(RUN("chmod", "-R", "a+rX", "."), 0);
    const struct outcome *search =
        INVOKE(.argv = WORDS(jostle, "run", "--json", "--jobs", "1", "--seed", "1", "--runs",
                             "5000", "--", "./program"),
               .unprivileged = true);
    require_failure(search, "deadlock");
    assert_contains(search->err, "three_lock_cycle.c:");
    require_failure(
        INVOKE(.argv = WORDS(jostle, "replay", "--json", finding_of(search)), .unprivileged = true),
        "deadlock");
    const struct outcome *debugged =
        RUN(jostle, "debug", finding_of(search), "--", "-batch", "-ex", "thread apply all bt");
    assert_contains(debugged->out, "three_lock_cycle.c:");
}

Test(install, works_after_a_move_to_a_path_with_spaces)
{
    MAKE("install", formatted("DESTDIR=%s", scratch_path("it's staged")), "PREFIX=/opt/kit");
    assert_status(RUN("mv", "it's staged/opt/kit", "moved: kit"), 0);
    assert_finds_and_replays_unprivileged("moved: kit");
}

Test(install, uninstall_removes_only_its_own_files)
{
    write_text("prefix/lib/other", "");
    const char *prefix = formatted("PREFIX=%s", scratch_path("prefix"));
    MAKE("install", prefix);
    cr_assert(file_exists("prefix/bin/jostle"));
    MAKE("uninstall", prefix);
    cr_assert_str_eq(SHELL("find prefix -type f -o -name '*jostle*'")->out, "prefix/lib/other\n");
}

Test(install, pkg_config_finds_the_header)
{
    MAKE("install", formatted("PREFIX=%s", scratch_path("prefix")));
    write_text("user.c", "#include <jostle.h>\nint main(void) { return 0; }\n");
    set_variable("PKG_CONFIG_PATH", scratch_path("prefix/share/pkgconfig"));
    assert_status(SHELL("cc $(pkg-config --cflags --libs jostle) user.c\n"
                        "test -f \"$(pkg-config --variable preload jostle)\"\n"
                        "jostle --version | grep -F \"$(pkg-config --modversion jostle)\""),
                  0);
}

Test(install, the_debian_package_works)
{
    MAKE("deb", formatted("DEB_FOLDER=%s", scratch_path(".")));
    assert_contains(SHELL("dpkg-deb --field jostle_*.deb Depends")->out, "libdw1");
    assert_status(SHELL("dpkg-deb --extract jostle_*.deb root"), 0);
    assert_finds_and_replays_unprivileged("root/usr");
}

Test(install, the_library_needs_only_libc)
{
    const struct outcome *needed =
        SHELL(formatted("readelf -d '%s' | sed -n 's/.*NEEDED.*\\[\\(.*\\)]/\\1/p' | "
                        "grep -v -e ld-linux -e libgcc_s",
                        built_path("lib/libjostle.so")));
    cr_assert_str_eq(needed->out, "libc.so.6\n");
}

Test(install, the_library_exports_only_its_api_and_what_it_wraps)
{
    const char *script = "names() { nm -D --defined-only -j \"$1\" | sed 's/@.*//'; }\n"
                         "names \"$(cc -print-file-name=libc.so.6)\" > libc; names \"$0\" > ours\n"
                         "grep -qx pthread_mutex_lock ours; echo __lsan_is_turned_off >> libc\n"
                         "grep -v '^jostle_\\|^criterion_' ours | grep -vxFf libc || true";
    const struct outcome *strays = RUN("sh", "-ec", script, built_path("lib/libjostle.so"));
    assert_status(strays, 0);
    cr_assert_str_empty(strays->out, "%s", strays->out);
}

/* What bash offers for the last of the words. */
static const char *complete(const char *words)
{
    const struct outcome *outcome =
        RUN("bash", "-c",
            formatted(". \"$0\"; COMP_WORDS=(%s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _jostle; "
                      "echo \"${COMPREPLY[*]}\"",
                      words),
            built_path("share/bash-completion/completions/jostle"));
    return g_strchomp((char *)outcome->out);
}

Test(install, bash_completes)
{
    cr_assert_str_eq(complete("jostle sh"), "shrink");
    cr_assert_str_eq(complete("jostle run --no-sh"), "--no-shrink");
    cr_assert_str_eq(complete("jostle run --inject spu"), "spurious");
    cr_assert_str_eq(complete("jostle run -- ls --no-sh"), "");
}

/* What zsh offers for the last of the words, with its completion system's entry points printing. */
static const char *complete_in_zsh(const char *words)
{
    return RUN("zsh", "-fc",
               formatted("_describe() { print -l -- ${(P)2} }; compadd() { print -l -- $@ }; "
                         "words=(%s); CURRENT=$#words; PREFIX=$words[-1]; source $0",
                         words),
               built_path("share/zsh/site-functions/_jostle"))
        ->out;
}

Test(install, zsh_completes)
{
    assert_contains(complete_in_zsh("jostle sh"), "shrink:");
    assert_contains(complete_in_zsh("jostle run --"), "--no-shrink:");
    assert_contains(complete_in_zsh("jostle run --inject s"), "spurious\n");
}

Test(install, the_man_page_has_every_subcommand_and_option_of_run)
{
    const char *page = read_text(source_path("docs/jostle.1.scd"));
    g_auto(GStrv) words =
        g_strsplit(formatted("%s %s", complete("jostle ''"), complete("jostle run --")), " ", -1);
    cr_assert_gt(g_strv_length(words), 20);
    for (GStrv word = words; *word; word++)
        cr_expect(strstr(page, formatted("*%s*", *word)), "docs/jostle.1.scd lacks %s", *word);
}
