/* What a target says went wrong: reads failed tests, assertions, panics and uncaught exceptions out
 * of its output. This names and groups failures, and never decides whether a run failed. Any thread
 * may call these functions. */
#ifndef JOSTLE_SYMPTOM_H
#define JOSTLE_SYMPTOM_H

#include <glib.h>
#include <stdint.h>

/* Any text may be NULL, and may be any bytes. */
struct symptom {
    char *test;    /* as its runner spells it */
    char *what;    /* "assertion", "panic", or an exception's type */
    char *message; /* on one line */
    char *file;    /* of the innermost frame that is not a library's, as it was printed */
    uint32_t line; /* 0 if unknown */
};

/* Failed tests beyond this many are left out. */
enum { MOST_SYMPTOMS = 256 };

/* A new array of struct symptom, which frees their texts. It has one for each test that a test
 * runner reports as failed, in order. Without any it has the one complaint that ended the program,
 * or is empty. `output` may be NULL. */
GArray *symptoms_read(GBytes *output);

/* Equal for one failure in every run, whatever values its message holds. Never 0. */
uint64_t symptom_digest(const struct symptom *symptom);

/* For output with no symptom: the line near its end that most likely says why the program gave up,
 * or NULL. The caller frees it. */
char *last_complaint(GBytes *output);

/* A hash of the words of `text` that stay the same from run to run: it leaves out numbers,
 * addresses, temporary paths and values, but keeps a source line, a failed test's number or name,
 * and a path or quoted word that may name what failed. 0 for NULL. */
uint64_t wording_digest(const char *text);

#endif
