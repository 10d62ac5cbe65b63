/* The places in Java code that call the adapter, and the class through which they do. */
#ifndef JOSTLE_JAVA_SITE_H
#define JOSTLE_JAVA_SITE_H

#include "class_file.h"

enum java_site_kind {
    SITE_NOTHING,

    /* Where these are hot, most hits are passed over. */
    SITE_READ, /* of a field or an element */
    SITE_WRITE,
    SITE_ATOMIC_ACCESS, /* through a VarHandle or the like */
    SITE_INNER_READ,    /* the same inside one of the JDK's classes that have no locks */
    SITE_INNER_WRITE,
    SITE_CALL_READ, /* a call that looks at a collection or the like */
    SITE_CALL_WRITE,
    SITE_LINE, /* a call that may reach the kernel */
    SITE_LOOP, /* the end of a loop that only looks */

    SITE_SPIN,      /* Thread.onSpinWait */
    SITE_TEST,      /* see junit.h */
    SITE_REFERENCE, /* such as `list::add`, by which the JDK may change the object at any time */
    SITE_MONITOR_EXIT,
    SITE_UNLOCK,
    SITE_NOTIFY,
    SITE_SIGNAL,
    SITE_RELEASE,
    SITE_UNCAUGHT, /* the JDK prints the exception that a thread has died of */

    /* These may block, and call `done` afterwards. */
    SITE_MONITOR_ENTER,
    SITE_LOCK,
    SITE_WAIT,
    SITE_AWAIT,
    SITE_ACQUIRE,
    SITE_PUT,
    SITE_TAKE,
    SITE_JOIN,
    SITE_SLEEP,
    SITE_PARK,
    SITE_INNER_PARK, /* inside the JDK */
    SITE_BLOCKING_CALL,

    SITE_FIRST_BLOCKING = SITE_MONITOR_ENTER
};

struct java_site {
    uint64_t place;
    uint64_t member;  /* which part of the object it touches; 0 for the whole */
    uint64_t handle;  /* the field that holds the VarHandle or updater which says that, or 0 */
    const char *name; /* of the field, or of the one that the object was read from; may be NULL */
    enum java_site_kind kind;
    bool is_static;
};

/* Each has a number, from 0, that its code passes to the hooks. False if there are too many. */
bool java_site_add(const struct java_site *site, uint32_t *number);
struct java_site *java_site_at(uint32_t number);

/* The static field `handle` holds a VarHandle or an updater for the field `member`. */
void java_site_add_handle(uint64_t handle, uint64_t member);

/* The `member` of a site, with its handle followed. */
uint64_t java_site_member(const struct java_site *site);

/* It is in a package that every class loader and every module can see.
 *
 *   static int[] countdowns;
 *   static void at(Object object, int index, int site) {
 *       if (--countdowns[site % COUNTDOWNS] < 0) reached(object, index, site);
 *   }
 *   static native void reached(Object object, int index, int site);
 *   static native void done(int result, int site);
 *
 * Kinds that are never passed over call `reached` themselves. */
#define HOOK_CLASS "java/lang/Jostle$Hooks"
#define HOOK_TYPE "(Ljava/lang/Object;II)V"
#define HOOK_DONE_TYPE "(II)V"

enum { COUNTDOWNS = 1 << 15 };

static inline bool java_site_counts_down(enum java_site_kind kind)
{
    return kind <= SITE_LOOP;
}

/* The class's bytes, in the scratch area. */
struct writer java_site_hook_class(void);

#endif
