/* The variables that a line of Ruby or Python mentions, and what it seems to do with them. Neither
 * interpreter reports reads and writes, so they are read off the source. That can be wrong: a line
 * may not run to its end, and a name may be a method's. So it only steers the search. */
#ifndef JOSTLE_MENTIONS_H
#define JOSTLE_MENTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum language { LANGUAGE_RUBY, LANGUAGE_PYTHON };

enum use {
    USE_READ = 1,
    USE_ASSIGN = 2,
    USE_CHANGE = 4, /* it has a method called that changes it */
    USE_INDEX = 8,
    USE_STORE = 16, /* something is assigned to that index */
    USE_CALL = 32
};

/* Part of the source. */
struct word {
    const char *text;
    size_t length;
};

/* Such as `@items`, `queue.push` or `table[:key]`. In Python `use` is about the member if there is
 * one; in Ruby, where a member is a method, always about the root. */
struct mention {
    struct word root;
    struct word member; /* may be empty */
    unsigned use;
    uintptr_t symbol; /* the adapter's own form of the root; 0 until it sets one */
};

/* Reads the statement at `text`, which ends with a zero byte at the latest. Returns the count. */
size_t mentions_read(enum language language, const char *text, struct mention *mentions,
                     size_t most);

/* Whether the line has a loop that does not count its way to an end. */
bool line_may_wait(const char *text);

/* Whether a method of this name changes the collection that it is called on. */
bool method_changes(struct word name);

/* `words` has a space before and after each. */
bool word_is_among(struct word word, const char *words);
uint64_t word_hash(struct word word);

#endif
