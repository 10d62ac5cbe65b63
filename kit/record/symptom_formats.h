/* How test runners and languages word a failure. To teach jostle another, add a row to a table in
 * symptom_formats.c. Patterns see bytes, and ^ and $ match at each line. */
#ifndef JOSTLE_SYMPTOM_FORMATS_H
#define JOSTLE_SYMPTOM_FORMATS_H

#include <glib.h>
#include <stdbool.h>

struct pattern {
    const char *hint; /* is in every text that it matches, which spares most searches */
    const char *regex;
    GRegex *compiled; /* when it is first needed */
};

/* The groups `test` and `suite` give the name, which is "SUITE JOINER TEST" if there are both. */
struct test_format {
    struct pattern heading;
    const char *joiner;
    bool details_first;    /* the test's complaint stands before its heading, and not after */
    bool named_in_summary; /* the heading has only the end of the name */
    const char *boundary;  /* the details do not reach across this text; may be NULL */
};

/* The groups are `what`, `message`, `file` and `line`; any may be missing. */
struct complaint_format {
    struct pattern pattern;
    const char *what;            /* where there is no such group */
    struct pattern *frame;       /* a line of its backtrace, with `file` and `line`; may be NULL */
    bool frames_first;           /* the backtrace stands before it, innermost last */
    bool frames_outermost_first; /* it stands around it, in the same order */
    bool spreads;    /* one leads to others, so the first is the cause and not the last */
    bool needs_test; /* too loose a pattern to trust outside a failed test's details */
};

/* Each ends with a row of zeroes. Only the first test format that matches is used, so a runner that
 * wraps others comes after them. */
extern struct test_format test_formats[];
extern struct complaint_format complaint_formats[];

extern struct pattern library_file;   /* the path of a file that is not the user's */
extern struct pattern wrapper_line;   /* a build tool passes on another program's failure */
extern struct pattern worrying_line;  /* sounds like a complaint */
extern struct pattern changing_words; /* may differ between two runs that fail alike */
extern struct pattern check_label;    /* among those, says which check failed */
extern struct pattern subject;        /* among those, a `path` or `word` may say what failed */
extern struct pattern temporary_path;
extern struct pattern lasting_name; /* a part of a path that is no number and is not random */
extern struct pattern colour;

#endif
