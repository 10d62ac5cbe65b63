#include "calls.h"

#include <string.h>

#define CONCURRENT "java/util/concurrent/"

/* How the names of methods start that change nothing. */
#define LOOKS                                                                                    \
    "get contains is size peek element first last has length charAt index lastIndex toArray "    \
    "toString hashCode equals keySet values entrySet iterator listIterator stream forEach sum "  \
    "intValue longValue doubleValue available remaining floor ceiling lower higher cardinality " \
    "parallelStream "

/* Methods that a class of the application may have inherited from a collection or an atomic. */
#define INHERITED_CHANGES                                                            \
    "put putIfAbsent add remove clear offer poll set compareAndSet incrementAndGet " \
    "decrementAndGet getAndIncrement getAndDecrement getAndSet addAndGet interrupt "

static bool matches(const char *text, const char *list, bool whole)
{
    for (size_t length; *list; list += length + 1) {
        length = strcspn(list, " ");
        if (*text == *list && strncmp(text, list, length) == 0 && (!whole || !text[length]))
            return true;
    }
    return false;
}

bool starts_with_any(const char *text, const char *prefixes)
{
    return matches(text, prefixes, false);
}

bool is_any_of(const char *text, const char *words)
{
    return matches(text, words, true);
}

static bool only_looks(const char *name)
{
    return starts_with_any(name, LOOKS) && !starts_with_any(name, "getAnd sumThenReset ");
}

/* What any object or thread can do, whichever class the call names. */
static enum java_site_kind kind_by_name(struct member method)
{
    const bool is_plain = is_any_of(method.type, "()V ");
    if (is_any_of(method.name, "wait ") && is_any_of(method.type, "()V (J)V (JI)V "))
        return SITE_WAIT;
    if (is_any_of(method.name, "notify notifyAll ") && is_plain)
        return SITE_NOTIFY;
    if (is_any_of(method.name, "join ") && is_plain)
        return SITE_JOIN;
    if ((is_any_of(method.name, "lock lockInterruptibly ") && is_plain) ||
        (is_any_of(method.name, "tryLock ") && method.type[strlen(method.type) - 1] == 'Z'))
        return SITE_LOCK;
    return is_any_of(method.name, "unlock ") && is_plain ? SITE_UNLOCK : SITE_NOTHING;
}

static enum java_site_kind concurrent_kind(const char *class, const char *name)
{
    if (starts_with_any(class, "TimeUnit "))
        return is_any_of(name, "sleep ")                 ? SITE_SLEEP
               : is_any_of(name, "timedWait timedJoin ") ? SITE_BLOCKING_CALL
                                                         : SITE_NOTHING;
    if (starts_with_any(class, "ThreadLocalRandom Callable ThreadFactory ") ||
        is_any_of(name, "readLock writeLock newCondition "))
        return SITE_NOTHING;
    if (strstr(class, "Condition"))
        return starts_with_any(name, "await ") ? SITE_AWAIT : SITE_SIGNAL;
    const bool is_future = strstr(class, "Future") || strstr(class, "Task");
    if (only_looks(name) && !(is_future && is_any_of(name, "get ")))
        return SITE_CALL_READ;
    if (starts_with_any(class, "atomic/ Concurrent CopyOnWrite "))
        return SITE_CALL_WRITE;
    if (strstr(class, "Queue") || strstr(class, "Deque"))
        return starts_with_any(name, "put offer add push transfer ") ? SITE_PUT : SITE_TAKE;
    if (is_any_of(class, "Semaphore CountDownLatch "))
        return is_any_of(name, "release countDown ") ? SITE_RELEASE : SITE_ACQUIRE;
    return starts_with_any(name, "get join await ") ? SITE_ACQUIRE : SITE_BLOCKING_CALL;
}

static bool is_container(const char *class)
{
    if (starts_with_any(class, "java/lang/StringBu java/text/ java/nio/ByteBuffer "))
        return true;
    return starts_with_any(class, "java/util/ ") && !strchr(class + strlen("java/util/"), '/') &&
           !starts_with_any(class + strlen("java/util/"), "Optional Locale UUID Comparator ");
}

static enum java_site_kind thread_kind(const char *name)
{
    if (is_any_of(name, "join "))
        return SITE_BLOCKING_CALL;
    if (is_any_of(name, "isAlive isInterrupted getState "))
        return SITE_CALL_READ;
    return is_any_of(name, "interrupt ") ? SITE_CALL_WRITE : SITE_NOTHING;
}

static bool may_reach_kernel(const char *class)
{
    return starts_with_any(class,
                           "java/io/File java/io/RandomAccessFile java/io/InputStream "
                           "java/io/OutputStream java/io/Buffered java/io/Data java/io/Piped "
                           "java/net/ java/nio/channels/ java/nio/file/Files "
                           "java/lang/Process java/lang/Runtime java/io/PrintWriter ");
}

static struct call_meaning static_meaning(struct member method)
{
    if (is_any_of(method.owner, CONCURRENT "locks/LockSupport "))
        return is_any_of(method.name, "unpark ")
                   ? (struct call_meaning){SITE_CALL_WRITE, CALL_ON_ARGUMENT}
                   : (struct call_meaning){starts_with_any(method.name, "park ") ? SITE_PARK
                                                                                 : SITE_NOTHING,
                                           CALL_ON_NOTHING};
    if (is_any_of(method.owner, "java/lang/Thread ") && is_any_of(method.name, "sleep "))
        return (struct call_meaning){SITE_SLEEP, CALL_ON_NOTHING};
    if (is_any_of(method.owner, "java/lang/Thread ") && is_any_of(method.name, "onSpinWait "))
        return (struct call_meaning){SITE_SPIN, CALL_ON_NOTHING};
    const bool is_line = may_reach_kernel(method.owner) ||
                         starts_with_any(method.owner, CONCURRENT "CompletableFuture ") ||
                         is_any_of(method.name, "sleep interrupted loadLibrary ");
    return (struct call_meaning){is_line ? SITE_LINE : SITE_NOTHING, CALL_ON_NOTHING};
}

static enum java_site_kind receiver_kind(struct member method)
{
    const char *class = method.owner, *name = method.name;
    const enum java_site_kind kind = kind_by_name(method);
    if (kind != SITE_NOTHING)
        return kind;
    if (starts_with_any(class, CONCURRENT " "))
        return concurrent_kind(class + strlen(CONCURRENT), name);
    if (is_any_of(class, "java/lang/Thread "))
        return thread_kind(name);
    if (is_container(class))
        return only_looks(name) ? SITE_CALL_READ : SITE_CALL_WRITE;
    if (may_reach_kernel(class))
        return SITE_LINE;
    if (starts_with_any(class, "java/ [ "))
        return SITE_NOTHING;
    return is_any_of(name, INHERITED_CHANGES)                         ? SITE_CALL_WRITE
           : is_any_of(name, "get size isEmpty containsKey isAlive ") ? SITE_CALL_READ
                                                                      : SITE_NOTHING;
}

struct call_meaning call_meaning(struct member method, bool is_static)
{
    if (method.name[0] == '<' || !method.type[0])
        return (struct call_meaning){SITE_NOTHING, CALL_ON_NOTHING};
    if (is_static)
        return static_meaning(method);
    const bool is_unsafe = is_any_of(method.owner, "sun/misc/Unsafe jdk/internal/misc/Unsafe ");
    if (is_unsafe && is_any_of(method.name, "park "))
        return (struct call_meaning){SITE_PARK, CALL_ON_NOTHING};
    if (is_unsafe || is_any_of(method.owner, "java/lang/invoke/VarHandle ") ||
        (starts_with_any(method.owner, CONCURRENT " ") && strstr(method.owner, "FieldUpdater")))
        return (struct call_meaning){only_looks(method.name) ? SITE_READ : SITE_ATOMIC_ACCESS,
                                     CALL_ON_ARGUMENT};
    return (struct call_meaning){receiver_kind(method), CALL_ON_RECEIVER};
}
