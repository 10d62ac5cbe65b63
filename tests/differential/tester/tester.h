/* The parts of the differential tester. One thread calls them, and they end the process with a
 * message if they cannot do their job. */
#ifndef DIFFERENTIAL_TESTER_H
#define DIFFERENTIAL_TESTER_H

#include "differential/steps/call.h"

#include <glib.h>

/* generate.c */
struct program program_generate(uint32_t seed);

/* text.c. Reading appends a file's programs to an array of them. With traces, printing adds
 * comments that say what each step did. */
void programs_read(const char *path, GArray *programs);
void program_print(const struct program *program, const struct trace *kernel,
                   const struct trace *jostle);

/* execute.c. `traces` has room for `count`. A trace is incomplete if jostle did not get through its
 * program, or did not report the deadlock at the end of one that hangs. Under jostle, either all of
 * the programs hang or none does. */
void execution_start(const char *jostle, int patience_seconds);
void execute_on_kernel(const struct program *programs, size_t count, struct trace *traces);
void execute_under_jostle(const struct program *programs, size_t count, struct trace *traces);

/* What jostle printed when a trace was last left incomplete. */
const char *execution_complaint(void);

/* compare.c */
enum agreement {
    SAME,
    TIED, /* the same as Linux gives when two waiters come in the other order */
    DIFFERENT
};

struct comparison {
    enum agreement agreement;
    size_t row; /* the first that differs, or the last */
    struct trace kernel, jostle;
};

/* Fills in the agreement and the row from the traces. */
void compare(const struct program *program, struct comparison *comparison);

/* Runs each program both ways and compares. The caller frees the array. */
struct comparison *compare_all(const struct program *programs, size_t count);

/* Whether jostle's trace stays unlike any that the kernel gives, however it orders racing actors.
 */
bool is_beyond_kernel(const struct program *program, struct comparison *comparison);

/* A few words that are the same for differences of one kind. The caller frees them. */
char *describe_difference(const struct program *program, const struct comparison *comparison);

/* shrink.c. Makes a program that differs smaller, keeping its comparison up to date. */
void shrink(struct program *program, struct comparison *comparison);

#endif
