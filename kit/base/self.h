/* The command's own process: its age, the signal that asks it to stop, and where it is installed.
 * Any thread may call these after self_start. */
#ifndef JOSTLE_SELF_H
#define JOSTLE_SELF_H

#include <stdbool.h>
#include <stdint.h>

/* Starts the command's clock, and catches the signals that ask it to stop. */
void self_start(void);

/* Monotonic nanoseconds since the command started. */
uint64_t self_elapsed(void);

/* The signal that asked the command to stop, or 0. Once set, runner_run refuses to run. */
int self_interrupted(void);

/* Forgets that signal, so that the best result so far can be saved. Another is noticed again. */
void self_resume(void);

/* From this age on, every run of every runner is given up, as if for taking too long. */
void self_set_deadline(uint64_t elapsed);
bool self_is_overdue(void);

/* The absolute path of a file installed with the command, given relative to the prefix, such as
 * "lib/libjostle.so". The caller frees it. */
char *self_installed_path(const char *relative);

#endif
