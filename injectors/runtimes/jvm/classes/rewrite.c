#include "rewrite.h"

#include "junit.h"
#include "points.h"
#include "site.h"

#include <jostle.h>
#include <string.h>

enum {
    /* From Java 5 on, code can load its own class as a constant; from Java 6, it has stack maps. */
    VERSION_WITH_CLASS_CONSTANTS = 49,
    VERSION_WITH_STACK_MAPS = 50,
    HEADER_BYTES = 8,
    BUCKETS = 1024
};

/* The hashes of the methods that have lost their modifier, and of their classes. */
static struct entry {
    uint64_t key;
    const struct entry *next;
} const **unsynchronized;

static uint64_t key_of(const char *class, const char *name, const char *type)
{
    return name ? hash_text(hash_text(hash_text(0, class), name), type) : hash_text(0, class);
}

bool rewrite_was_synchronized(const char *class, const char *name, const char *type)
{
    const uint64_t key = key_of(class, name, type);
    const struct entry *entry = unsynchronized ? unsynchronized[key % BUCKETS] : NULL;
    while (entry && entry->key != key)
        entry = entry->next;
    return entry;
}

static void note_synchronized(const char *class, const char *name, const char *type)
{
    const uint64_t key = key_of(class, name, type);
    if (!unsynchronized)
        unsynchronized = lasting_zeros(BUCKETS * sizeof(void *));
    if (!rewrite_was_synchronized(class, name, type))
        unsynchronized[key % BUCKETS] =
            lasting_copy(&(struct entry){key, unsynchronized[key % BUCKETS]}, sizeof(struct entry));
}

struct work {
    struct subject subject;
    uint32_t version;
    bool has_changed;
    const char *short_method;
};

static bool can_take_own_monitor(const struct work *work, const struct method *method)
{
    return work->subject.rewriting == REWRITE_ALL && method->access & ACCESS_SYNCHRONIZED &&
           (method->access & ACCESS_STATIC ? work->version >= VERSION_WITH_CLASS_CONSTANTS
                                           : method_keeps_this(method));
}

/* Writes the new content of a Code attribute, or nothing if the old is to stay. A method that
 * outgrows the JVM's limits is tried again without its accesses. A static initializer needs none
 * for its own class, as other threads that use that wait for it to end. */
static void rewrite_code(struct work *work, struct method *head, struct reader old,
                         bool is_chosen_test, struct writer *content)
{
    const bool initializes = strcmp(head->name, "<clinit>") == 0;
    const bool has_accesses =
        initializes ? work->subject.rewriting == REWRITE_ALL && jostle_more_actions_wanted()
                    : work->subject.rewriting != REWRITE_WAITS;
    for (int accesses = has_accesses; accesses >= 0; accesses--) {
        struct method method = *head;
        if (!method_read(&method, old))
            return;
        const struct points_wanted wanted = {accesses, initializes,
                                             can_take_own_monitor(work, &method), is_chosen_test};
        if (!points_insert(&work->subject, &method, wanted))
            return;
        if (method_write(&method, work->subject.index, work->version >= VERSION_WITH_STACK_MAPS,
                         content)) {
            work->has_changed = true;
            if (wanted.own_monitor) {
                head->access &= ~(uint32_t)ACCESS_SYNCHRONIZED;
                note_synchronized(work->subject.name, NULL, NULL);
                note_synchronized(work->subject.name, head->name, head->type);
            }
            return;
        }
        content->size = 0;
        work->short_method = has_accesses ? head->name : work->short_method;
    }
}

static void rewrite_member(struct work *work, struct reader *class, struct writer *to)
{
    struct pool *pool = &work->subject.pool;
    struct method method = {.pool = pool, .access = read_number(class, 2)};
    struct writer rest = {0};
    method.name = pool_text(pool, copy_number(&rest, class, 2));
    method.type = pool_text(pool, copy_number(&rest, class, 2));
    const uint32_t count = copy_number(&rest, class, 2);
    struct writer disabled = {0};
    const bool is_chosen_test =
        work->subject.rewriting == REWRITE_ALL &&
        junit_choose(pool, work->subject.name, method.name,
                     find_attribute(pool, *class, count, VISIBLE_ANNOTATIONS), &disabled);
    work->has_changed |= disabled.size > 0;
    for (uint32_t left = count; left > 0 && !class->broken; left--) {
        const uint32_t name = read_number(class, 2);
        const struct reader old = read_part(class, read_number(class, 4));
        struct writer content = {0};
        if (method.type[0] == '(' && strcmp(pool_text(pool, name), "Code") == 0)
            rewrite_code(work, &method, old, is_chosen_test, &content);
        else if (strcmp(pool_text(pool, name), VISIBLE_ANNOTATIONS) == 0)
            content = disabled;
        if (!content.size)
            content = (struct writer){(uint8_t *)old.at, reader_left(&old), 0};
        write_attribute(&rest, name, &content);
    }
    write_number(to, method.access, 2);
    write_bytes(to, rest.bytes, rest.size);
}

static void rewrite_members(struct work *work, struct reader *class, struct writer *to)
{
    for (uint32_t left = copy_number(to, class, 2); left > 0 && !class->broken; left--)
        rewrite_member(work, class, to);
}

/* `class` is at its fields. */
static struct reader find_bootstraps(struct pool *pool, struct reader class)
{
    enum { KINDS_OF_MEMBER = 2, MEMBER_HEAD_BYTES = 6 };
    for (int kind = 0; kind < KINDS_OF_MEMBER; kind++) {
        for (uint32_t left = read_number(&class, 2); left > 0; left--) {
            read_part(&class, MEMBER_HEAD_BYTES);
            skip_attributes(&class);
        }
    }
    const uint32_t count = read_number(&class, 2);
    return find_attribute(pool, class, count, "BootstrapMethods");
}

struct rewritten rewrite_class(const uint8_t *bytes, size_t size, enum rewriting rewriting)
{
    struct reader class = {bytes, bytes + size, false};
    struct work work = {.subject.rewriting = rewriting};
    struct subject *subject = &work.subject;
    struct rewritten result = {0};
    if (!(work.version = class_open(&class, &subject->pool)))
        return result;
    const uint8_t *old_pool = bytes + HEADER_BYTES + 2, *old_pool_end = class.at;
    struct writer body = {0};
    copy_number(&body, &class, 2);
    subject->index = copy_number(&body, &class, 2);
    subject->name = pool_class(&subject->pool, subject->index);
    copy_number(&body, &class, 2);
    for (uint32_t interfaces = copy_number(&body, &class, 2); interfaces > 0; interfaces--)
        copy_number(&body, &class, 2);
    subject->fields = class;
    subject->bootstraps = find_bootstraps(&subject->pool, class);
    rewrite_members(&work, &class, &body);
    rewrite_members(&work, &class, &body);
    write_bytes(&body, class.at, reader_left(&class));
    result.short_method = work.short_method;
    if (class.broken || !work.has_changed)
        return result;
    if (subject->pool.count > MOST_CONSTANTS || subject->has_too_many_sites)
        return (struct rewritten){.short_method = "*"};
    write_bytes(&result.class, bytes, HEADER_BYTES);
    write_number(&result.class, subject->pool.count, 2);
    write_bytes(&result.class, old_pool, (size_t)(old_pool_end - old_pool));
    write_bytes(&result.class, subject->pool.added.bytes, subject->pool.added.size);
    write_bytes(&result.class, body.bytes, body.size);
    return result;
}
