/* The scripts in injectors/drivers, and the one function through which they reach the runtime. For
 * the thread that has the turn. */
#ifndef JOSTLE_TEST_DRIVER_H
#define JOSTLE_TEST_DRIVER_H

#include <stdbool.h>

/* Answers a driver. See jostle_tests.h for most of these.
 *
 *     loading        "yes", or "" once the tests have begun
 *     source NAME    the text of an adapter
 *     fork           "yes" if the driver should now fork, else ""
 *     request        what the command wants
 *     reply TEXT     tells it something
 *     process        tests_describe_program
 *     missing NAME   ends the run, as there is no such test
 *     screen, search the tests begin
 *
 * An interpreter's adapter also acts on the last two, and on "trace", since it follows the script's
 * lines only where choices will be made; Ruby's also on "exit STATUS". */
const char *driver_answer(const char *question);

extern const char python_driver[], ruby_driver[];

/* Whether a library's script, as library_script names it, is a test runner's own in a process that
 * runs one test of a suite. No choices are made there. */
bool driver_spares(const char *library);

#endif
