/* What the runtime offers the built-in `suite` injector. It is not installed, and no plug-in can
 * call it. kit/runtime/start/loading.h has the idea. */
#ifndef JOSTLE_TESTS_H
#define JOSTLE_TESTS_H

#include <stdbool.h>

/* A JVM that has this variable runs only the JUnit test that it names. If it is empty, the JVM runs
 * none, and prints each name after the second text. The third says that the named test never ran.
 */
#define JAVA_TEST_VARIABLE "JOSTLE_JAVA_TEST"
#define JAVA_TEST_LISTED "jostle lists the test "
#define JAVA_TEST_NOT_RUN "jostle: the test runner left this test out"

/* From the injector's `start`. False if the command has asked for no tests. */
bool tests_start(void);

/* Whether the test runner has yet to start on the tests. */
bool tests_are_loading(void);

/* See struct test_channel. The request may differ once the process has forked. */
const char *tests_request(void);
void tests_reply(const char *line);

/* The calling thread's next fork is where runs are to be forked from. It returns as in a child, or
 * fails with EPERM. False if there is no point in trying. */
bool tests_expect_fork(void);

/* Ends the loading: the run's record and its choices start here. */
void tests_begin(void);

/* Ends the run with an error. */
__attribute__((noreturn)) void tests_lack(const char *name);

/* If the programs that started this one only wait for it: its folder, its command and its
 * environment, each in hexadecimal and with a space between. Otherwise "". */
const char *tests_describe_program(void);

#endif
