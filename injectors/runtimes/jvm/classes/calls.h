/* What a call of one of the JDK's methods does, as far as other threads are concerned. It is a
 * guess from the names alone, which the hook corrects once it has the object. Any thread may ask.
 */
#ifndef JOSTLE_JAVA_CALLS_H
#define JOSTLE_JAVA_CALLS_H

#include "site.h"

enum call_object {
    CALL_ON_RECEIVER,
    CALL_ON_ARGUMENT, /* the first, if it is a reference; a second that is an int is an index */
    CALL_ON_NOTHING
};

struct call_meaning {
    enum java_site_kind kind;
    enum call_object object;
};

struct call_meaning call_meaning(struct member method, bool is_static);

/* Whether `text` starts with one of the `prefixes`, or is one of the `words`. Both have a space
 * after each. */
bool starts_with_any(const char *text, const char *prefixes);
bool is_any_of(const char *text, const char *words);

#endif
