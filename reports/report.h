/* Formats that render findings. Each is one file with a REPORT_FORMAT, and sees only the model. */
#ifndef JOSTLE_REPORT_H
#define JOSTLE_REPORT_H

#include "finding/model.h"

#include <stdio.h>

/* The findings that have one cause. */
struct report_entry {
    const struct finding *finding; /* the one that replays best, with the shortest schedule */
    unsigned count;
    uint64_t times_seen; /* summed over them all, as in struct finding_history */
    uint64_t runs_seen;
};

struct report {
    const struct report_entry *entries;
    size_t count;
    unsigned width; /* of the terminal, or 0 to leave lines whole */
    bool colour;
    bool story_only; /* for the terminal, while a better finding is on its way */
};

struct report_format {
    const char *name;
    bool needs_events;
    void (*write)(GString *out, const struct report *report);
};

#define REPORT_FORMAT(id)                                                                       \
    static const struct report_format id;                                                       \
    __attribute__((                                                                             \
        used, section("jostle_formats"))) static const struct report_format *const id##_entry = \
        &id;                                                                                    \
    static const struct report_format id

/* NULL past the last. */
const struct report_format *report_format_at(size_t index);

/* "github, html, ...". The caller frees it. */
char *report_format_names(void);

/* NULL, with an error that lists the formats, for an unknown name. */
const struct report_format *report_format_named(const char *name, GError **error);

/* Renders findings, merged by cause, for `stream`, which decides width and colour and may be NULL.
 * The caller frees the text. */
char *report_render(const struct report_format *format, const struct finding *const *findings,
                    size_t count, FILE *stream);

/* One entry as plain text, for the formats that embed that. The caller frees it. */
char *report_plain_text(const struct report_entry *entry);

/* The terminal report, ending with the command that replays it if it has been saved. */
void finding_print(const struct finding *finding, FILE *stream);

/* Only its title and its story. */
void finding_print_story(const struct finding *finding, FILE *stream);

#endif
