#include "support.h"

#include <unistd.h>

const char *browse(const char *driver, const char *scheme)
{
    g_autofree char *browser = g_find_program_in_path("chromium");
    if (!browser)
        cr_skip_test("chromium is not on PATH");
    const char *page =
        write_text(driver, read_text(source_path(formatted("tests/browser/%s", driver))));
    const struct outcome *outcome = RUN(
        browser, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--allow-file-access-from-files", formatted("--user-data-dir=%s", scratch_path("profile")),
        formatted("--blink-settings=preferredColorScheme=%d", g_str_equal(scheme, "light")),
        "--virtual-time-budget=5000", "--dump-dom", formatted("file://%s", page),
        geteuid() == 0 ? "--no-sandbox" : NULL);
    assert_status(outcome, 0);
    const char *log = strstr(outcome->out, "<pre id=\"log\">");
    cr_assert(log, "%s", outcome->description);
    return formatted("%.*s", (int)(strstr(log, "</pre>") - log), log);
}
