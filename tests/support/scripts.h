/* For tests of interpreted programs. */
#ifndef JOSTLE_TEST_SCRIPTS_H
#define JOSTLE_TEST_SCRIPTS_H

#include "support.h"

static inline const char *report_of(const struct outcome *found)
{
    return JOSTLE("report", finding_of(found))->out;
}

/* "NAME:LINE" for the first line of a script that has `text`. */
static inline const char *line_with(const char *path, const char *text)
{
    const char *source = read_text(path), *found = strstr(source, text);
    cr_assert_not_null(found, "%s lacks %s", path, text);
    unsigned line = 1;
    for (; source < found; source++)
        line += *source == '\n';
    return formatted("%s:%u", strrchr(path, '/') + 1, line);
}

/* Finds the script's bug with no option, and replays it. Returns the report. */
static inline const char *assert_script_fails(const char *kind, const char *interpreter,
                                              const char *path)
{
    const struct outcome *found = assert_found(kind, "--runs", "1500", "--", interpreter, path);
    assert_replays(finding_of(found), 5);
    return report_of(found);
}

/* The bytes that a forked run has read are counted from the fork. The timer, which is made after
 * it, must still wake a sleeping thread for a signal. */
static inline void assert_loads_once(const char *ruby, const char *library)
{
    assert_passes("--runs", "4", "--", ruby,
                  write_text("late.rb", "require ARGV.first\n"
                                        "pid = Process.pid\n"
                                        "read = File.read('/proc/thread-self/io').split[1].to_i\n"
                                        "abort read.to_s if read > 20_000\n"
                                        "trap(:USR1) { exit }\n"
                                        "Thread.new { Process.kill(:USR1, pid) }\n"
                                        "sleep\n"),
                  library);
}

/* Whatever a script does first is where runs are forked, and must work there. */
static inline void assert_any_first_step_works(const char *ruby)
{
    const char *const scripts[] = {
        "exit Process.wait2(fork { Thread.new { 0 }.join }).last.success?",
        "exit system('true') && `echo a` == %(a\\n)",
        "exit $$ == File.readlink('/proc/self').to_i",
        "exit Process.pid == File.readlink('/proc/self').to_i",
        "sleep 0.1; trap(:TERM) { exit }; spawn(%(kill #$$)); sleep",
        "Thread.new { sleep }; Thread.new { sleep 1 }.join",
        "trap(:USR2) { exit }; Process.kill(:USR2, Process.pid); sleep",
        "exec 'true'",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++)
        assert_passes("--inject", "all", "--runs", "6", "--", ruby, "-e", scripts[i]);
}

#endif
