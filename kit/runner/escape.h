/* Tells a program that gave up by letting an error escape from one that crashed. A C++ exception
 * that nothing catches, and a Rust panic under panic=abort, end in SIGABRT, where Python's or
 * Java's would end in an exit status. Any thread may call this. */
#ifndef JOSTLE_ESCAPE_H
#define JOSTLE_ESCAPE_H

#include <glib.h>
#include <stdbool.h>

/* Whether a language's runtime says, near the end of `output`, that it is aborting because of an
 * error that a failed call can cause. Those that only a mistake in the program raises do not count.
 */
bool escape_is_reported(GBytes *output);

#endif
