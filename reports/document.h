/* A report as a list of blocks. The terminal, Markdown and HTML formats all show this, so they say
 * the same things in the same order. Every text in it is already `printable`. */
#ifndef JOSTLE_DOCUMENT_H
#define JOSTLE_DOCUMENT_H

#include "report.h"

enum block_kind {
    BLOCK_TITLE,
    BLOCK_PARAGRAPH, /* prose, in which names stand between backticks */
    BLOCK_SENTENCE,  /* the same, numbered, and perhaps with `code` */
    BLOCK_HEADING,
    BLOCK_LISTING, /* `code`, under `text` if there is one */
    BLOCK_COMMAND  /* `code` to copy, under `text` */
};

struct block {
    enum block_kind kind;
    char *text; /* one line; may be NULL in a listing */
    char *code; /* lines to show as they are, without a last newline; may be NULL */
    unsigned number;
    const struct finding_sentence *sentence;
};

/* How much of each stack and of the output to show: none, the gist, or nearly all. */
enum document_detail { DOCUMENT_STORY, DOCUMENT_BRIEF, DOCUMENT_FULL };

/* A new array of struct block, which frees its texts. */
GArray *document_new(const struct report_entry *entry, enum document_detail detail);

/* The lines of a stack. In brief, of a standard library's frames only those that the program
 * called. The caller frees the text. */
char *document_stack(const struct finding *finding, const GArray *stack,
                     enum document_detail detail);

/* Calls `plain` and `name` for the pieces of prose outside and between backticks. */
typedef void prose_writer(GString *out, const char *piece);
void document_prose(GString *out, const char *text, prose_writer *plain, prose_writer *name);

#endif
