#include "objects.h"
#include "finding/schema.h"
#include "finding/words.h"
#include "sites/sites.h"
#include "source.h"
#include "symbols.h"

#include <inttypes.h>

enum { RECENT_FREES = 64 };

/* How an object was first seen. */
struct sighting {
    uint64_t value;
    uint64_t size;
    uint32_t process;
    uint32_t operation;
    uint64_t freed; /* the size of the latest block that was freed at this address */
};

struct objects {
    struct finding *finding;
    const struct run_result *result;
    GArray *sightings;                      /* one for each of the finding's objects */
    GHashTable *indexes[OBJECT_KIND_COUNT]; /* from a value to its index plus 1 */
};

struct objects *objects_new(struct finding *finding, const struct run_result *result)
{
    struct objects *objects = g_new(struct objects, 1);
    objects->finding = finding;
    objects->result = result;
    objects->sightings = g_array_new(false, false, sizeof(struct sighting));
    for (size_t i = 0; i < OBJECT_KIND_COUNT; i++)
        objects->indexes[i] = g_hash_table_new(NULL, NULL);
    return objects;
}

void objects_free(struct objects *objects)
{
    for (size_t i = 0; i < OBJECT_KIND_COUNT; i++)
        g_hash_table_unref(objects->indexes[i]);
    g_array_unref(objects->sightings);
    g_free(objects);
}

/* A descriptor's number means something only in its process. Processes that lock a file are the
 * exception, as they tend to have it under one number, and their order is what matters. */
static void *key_of(const struct objects *objects, uint32_t thread, uint32_t operation,
                    uint64_t value)
{
    if (object_kind_of(operation) != OBJECT_DESCRIPTOR || operation == OP_FILE_LOCK)
        return (void *)value;
    return (void *)((uint64_t)(objects->result->threads[thread].process + 1) << 32 |
                    (uint32_t)value);
}

void objects_close(struct objects *objects, uint32_t thread, uint64_t descriptor)
{
    g_hash_table_remove(objects->indexes[OBJECT_DESCRIPTOR],
                        key_of(objects, thread, OP_CLOSE, descriptor));
}

uint32_t objects_add(struct objects *objects, uint32_t thread, uint32_t operation, uint64_t value,
                     uint64_t size)
{
    const enum object_kind class = object_kind_of(operation);
    if (class == OBJECT_NONE || (value == 0 && class != OBJECT_DESCRIPTOR))
        return INDEX_NONE;
    void *key = key_of(objects, thread, operation, value);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(objects->indexes[class], key));
    if (!number) {
        const struct sighting sighting = {value, size, objects->result->threads[thread].process,
                                          operation, 0};
        number = g_array_append_val(objects->sightings, sighting)->len;
        FINDING_ADD(objects->finding->objects, object);
        g_hash_table_insert(objects->indexes[class], key, GUINT_TO_POINTER(number));
    }
    if (operation == OP_FREE)
        g_array_index(objects->sightings, struct sighting, number - 1).freed = size;
    return number - 1;
}

void objects_link_frees(struct objects *objects)
{
    const struct sighting *sightings = (const void *)objects->sightings->data;
    struct finding_event *frees[RECENT_FREES] = {0};
    size_t next = 0;
    FINDING_EACH (event, event, objects->finding->events) {
        if (event->object == INDEX_NONE || object_kind_of(event->operation) != OBJECT_MEMORY)
            continue;
        if (event->operation == OP_FREE) {
            if (event->aspect == ASPECT_BEFORE)
                frees[next++ % RECENT_FREES] = event;
            continue;
        }
        for (size_t i = 0; i < MIN(next, RECENT_FREES); i++) {
            const struct sighting *block = frees[i] ? &sightings[frees[i]->object] : NULL;
            if (block && frees[i]->thread != event->thread &&
                sightings[event->object].value - block->value < block->freed) {
                frees[i]->object = event->object;
                frees[i] = NULL;
            }
        }
    }
}

/* A forked process has its parent's modules, and need not list them again. */
const struct loaded_module *loaded_module_at(const struct run_result *result, uint32_t process,
                                             uint64_t address)
{
    const struct loaded_module *holder = NULL;
    for (uint32_t i = 0; i < result->totals.loaded_modules; i++) {
        const struct loaded_module *loaded = &result->loaded_modules[i];
        if (address >= loaded->start && address < loaded->end &&
            (!holder || holder->process != process))
            holder = loaded;
    }
    return holder;
}

static char *global_name(const struct run_result *result, const struct sighting *sighting)
{
    const struct loaded_module *holder =
        loaded_module_at(result, sighting->process, sighting->value);
    const struct module *module = holder ? module_get(holder->module) : NULL;
    return module ? symbols_data(module->path, sighting->value - holder->bias, sighting->size)
                  : NULL;
}

typedef char *name_finder(const struct finding *finding, const struct finding_event *event);

static char *name_from_debug_data(const struct finding *finding, const struct finding_event *event)
{
    const struct finding_location *location =
        FINDING_ITEM(finding->locations, location, event->location);
    if (!(operation_effects(event->operation) & EFFECT_INSTRUCTION) ||
        location->module == INDEX_NONE)
        return NULL;
    return symbols_operand(FINDING_ITEM(finding->modules, module, location->module)->path,
                           location->address);
}

static char *name_from_source(const struct finding *finding, const struct finding_event *event)
{
    const struct finding_frame *frame = location_frame(finding, event->location);
    const char *line = location_is_own(finding, event->location)
                           ? finding_source_line(finding, frame->file, frame->line)
                           : NULL;
    return line ? source_object_name(line, event->operation) : NULL;
}

/* Names each nameless object after the last event that shows what the program calls it. */
static void name_from_events(struct finding *finding, name_finder *find)
{
    g_autoptr(GHashTable) answers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = finding->events->len; i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->object == INDEX_NONE || object_kind_of(event->operation) == OBJECT_THREAD ||
            (event->operation == OP_MUTEX_LOCK && event->aspect != ASPECT_BEFORE) ||
            event->operation == OP_FREE)
            continue;
        struct finding_object *object = FINDING_ITEM(finding->objects, object, event->object);
        void *key = GUINT_TO_POINTER(event->location);
        if (object->name)
            continue;
        if (!g_hash_table_contains(answers, key))
            g_hash_table_insert(answers, key, find(finding, event));
        object->name = g_strdup(g_hash_table_lookup(answers, key));
    }
}

/* Without inlining, a lock is taken in a library's header, and only a stack leads to its name. */
static void name_from_stacks(struct finding *finding)
{
    FINDING_EACH (thread, thread, finding->threads) {
        if (thread->object == INDEX_NONE || object_kind_of(thread->operation) != OBJECT_MEMORY ||
            thread->state != THREAD_BLOCKED)
            continue;
        struct finding_object *object = FINDING_ITEM(finding->objects, object, thread->object);
        const struct finding_event wait = {
            .location = stack_own_location(finding, thread->stack, INDEX_NONE),
            .operation = (uint16_t)thread->operation};
        if (!object->name)
            object->name = name_from_source(finding, &wait);
    }
}

static const char *kind_of(uint32_t operation)
{
    static const char *const kinds[OPERATION_COUNT] = {
        [OP_MUTEX_LOCK] = "mutex",     [OP_MUTEX_UNLOCK] = "mutex",  [OP_READ_LOCK] = "rwlock",
        [OP_WRITE_LOCK] = "rwlock",    [OP_RW_UNLOCK] = "rwlock",    [OP_SPIN_LOCK] = "spinlock",
        [OP_SPIN_UNLOCK] = "spinlock", [OP_COND_WAIT] = "condition", [OP_COND_SIGNAL] = "condition",
        [OP_SEM_WAIT] = "semaphore",   [OP_SEM_POST] = "semaphore",  [OP_BARRIER] = "barrier",
        [OP_ONCE] = "once flag",       [OP_FUTEX_WAIT] = "futex",    [OP_FUTEX_WAKE] = "futex",
        [OP_FILE_LOOK] = "file",       [OP_FILE_CHANGE] = "file"};
    return kinds[operation];
}

static guint count_use(GHashTable *uses, const char *name)
{
    const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, name)) + 1;
    g_hash_table_insert(uses, g_strdup(name), GUINT_TO_POINTER(count));
    return count;
}

static char *made_up_name(const struct finding *finding, const struct sighting *sighting,
                          GHashTable *uses)
{
    const char *kind = kind_of(sighting->operation);
    if (kind)
        return g_strdup_printf("%s %u", kind, count_use(uses, kind));
    if (object_kind_of(sighting->operation) == OBJECT_DESCRIPTOR)
        return g_strdup_printf("descriptor %d", (int)sighting->value);
    if (object_kind_of(sighting->operation) == OBJECT_THREAD)
        return thread_words(finding, finding_thread_index(finding, (uint32_t)sighting->value));
    return g_strdup_printf("memory 0x%" PRIx64, sighting->value);
}

void objects_name(struct objects *objects)
{
    struct finding *finding = objects->finding;
    const struct sighting *sightings = (const void *)objects->sightings->data;
    for (guint i = 0; i < finding->objects->len; i++)
        if (object_kind_of(sightings[i].operation) == OBJECT_MEMORY)
            FINDING_ITEM(finding->objects, object, i)->name =
                global_name(objects->result, &sightings[i]);
    name_from_events(finding, name_from_debug_data);
    name_from_events(finding, name_from_source);
    name_from_stacks(finding);

    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < finding->objects->len; i++) {
        struct finding_object *object = FINDING_ITEM(finding->objects, object, i);
        object->named = object->name;
        if (!object->named) {
            object->name = made_up_name(finding, &sightings[i], kinds);
            continue;
        }
        /* Two locks that are both `account->lock` must be told apart in a cycle. */
        const guint use = kind_of(sightings[i].operation) ? count_use(names, object->name) : 1;
        if (use > 1) {
            g_autofree char *shared = object->name;
            object->name = g_strdup_printf("%s #%u", shared, use);
        }
    }
}
