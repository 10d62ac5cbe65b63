/* Functions, lines and variables, with whatever debug data a build has. */
#include "support/support.h"

#include <netinet/in.h>
#include <sys/socket.h>

static const char *report_after(const char *build, const char *source)
{
    assert_status(SHELL(formatted("cp '%s' . && %s", source_path(source), build)), 0);
    return assert_found(NULL, "--runs", "500", "--", "./program")->err;
}

static const char *bank_report(const char *build)
{
    return report_after(build, "tests/targets/report_bank.c");
}

static void assert_full_names(const char *report)
{
    assert_contains(report, "waits for `accounts[1].lock`");
    assert_contains(report, "| pthread_mutex_lock(&second->lock);");
    assert_contains(report,
                    "transfer  report_bank.c:26 (inlined)\n    pay_back  report_bank.c:35\n");
}

Test(report_names, gcc_with_a_fixed_address)
{
    assert_full_names(bank_report("gcc -O2 -g -no-pie -pthread report_bank.c -o program"));
}

Test(report_names, clang)
{
    assert_full_names(bank_report("clang -O1 -g -pthread report_bank.c -o program"));
}

Test(report_names, a_separate_debug_file)
{
    assert_full_names(
        bank_report("gcc -O2 -g -pthread report_bank.c -o program; mkdir .debug;"
                    "objcopy --only-keep-debug program .debug/program.debug;"
                    "objcopy --strip-all --add-gnu-debuglink=.debug/program.debug program"));
}

Test(report_names, only_a_symbol_table)
{
    const char *report = bank_report("gcc -O2 -pthread report_bank.c -o program");
    assert_contains(report, "T2 (pay_back)");
    assert_contains(report, "`accounts+56` at `");
}

Test(report_names, a_stripped_program_gets_offsets_and_no_server_is_asked)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    const int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    cr_assert(bind(server, (void *)&address, length) == 0 && listen(server, 8) == 0 &&
              getsockname(server, (void *)&address, &length) == 0);
    set_variable("DEBUGINFOD_URLS", formatted("http://127.0.0.1:%d", ntohs(address.sin_port)));
    set_variable("DEBUGINFOD_TIMEOUT", "1");
    assert_contains(bank_report("gcc -O2 -s -pthread report_bank.c -o program"),
                    "waits for mutex 2 at program+0x");
    cr_assert_eq(accept(server, NULL, NULL), -1);
}

Test(report_names, cpp_is_demangled_and_told_in_its_own_lines)
{
    const struct outcome *outcome =
        assert_found("signal", "--runs", "500", "--", target_path("report_names"));
    assert_contains(outcome->err, "writes `this->count_` at report_names.cpp:24");
    assert_lacks(outcome->err, "gthr-default.h");
    assert_contains(read_text(formatted("%s/finding.json", finding_of(outcome))),
                    "\"shop::Stock<>::restock\"");
}

Test(report_names, libdw_is_loaded_only_for_a_failure)
{
    const char *const *debug = WORDS("LD_DEBUG=files");
    assert_lacks(INVOKE(.argv = WORDS("jostle", "run", "--runs", "2", "--",
                                      target_path("report_bank"), "env"),
                        .env = debug)
                     ->err,
                 "libdw");
    assert_contains(
        INVOKE(.argv = WORDS("jostle", "run", "--", target_path("report_bank")), .env = debug)->err,
        "libdw");
}
