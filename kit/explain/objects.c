#include "objects.h"
#include "code/source.h"
#include "code/symbols.h"
#include "finding/events.h"
#include "finding/schema.h"
#include "finding/words.h"
#include "sites/sites.h"

#include <inttypes.h>

enum { RECENT_FREES = 64 };

/* How an object was first seen. */
struct first_use {
    uint64_t value;
    uint64_t size;
    uint32_t process;
    uint32_t operation;
    const struct block_life *block;
};

struct objects {
    struct finding *finding;
    const struct run_result *result;
    struct callers *callers;
    GArray *first_uses;                     /* one for each of the finding's objects */
    GHashTable *indexes[OBJECT_KIND_COUNT]; /* from a value to its index plus 1 */
};

struct objects *objects_new(struct finding *finding, const struct run_result *result,
                            struct callers *callers)
{
    struct objects *objects = g_new(struct objects, 1);
    objects->finding = finding;
    objects->result = result;
    objects->callers = callers;
    objects->first_uses = g_array_new(false, false, sizeof(struct first_use));
    for (size_t i = 0; i < OBJECT_KIND_COUNT; i++)
        objects->indexes[i] = g_hash_table_new(NULL, NULL);
    return objects;
}

void objects_free(struct objects *objects)
{
    for (size_t i = 0; i < OBJECT_KIND_COUNT; i++)
        g_hash_table_unref(objects->indexes[i]);
    g_array_unref(objects->first_uses);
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

/* A futex is a word that the program also reads and writes itself. */
static bool is_data(uint32_t operation)
{
    return operation_effects(operation) & EFFECT_INSTRUCTION || operation == OP_FUTEX_WAIT ||
           operation == OP_FUTEX_WAKE;
}

static uint32_t add_object(struct objects *objects, struct first_use use)
{
    FINDING_ADD(objects->finding->objects, object);
    return g_array_append_val(objects->first_uses, use)->len - 1;
}

/* One address is several things: in each block that holds it in turn, and as a lock, as data of
 * some size, and as the start of a block. */
uint32_t objects_add(struct objects *objects, uint32_t thread, uint32_t operation, uint64_t value,
                     uint64_t size, const struct block_life *block)
{
    const enum object_kind kind = object_kind_of(operation);
    if (kind == OBJECT_NONE || (value == 0 && kind != OBJECT_DESCRIPTOR))
        return INDEX_NONE;
    size = is_data(operation) && size == 0 ? sizeof(uint32_t) : size;
    /* A script's queue is the same thing whether a thread adds to it or reads its length, and a
     * cell whether or not the access is atomic. */
    if (value & OBJECT_IN_SCRIPT &&
        (operation == OP_LOAD || operation == OP_STORE || operation == OP_ATOMIC))
        size = 0;
    void *key = kind == OBJECT_MEMORY
                    ? (void *)hash_mix(hash_mix(hash_mix(0, value), (uintptr_t)block),
                                       operation == OP_FREE ? UINT32_MAX : size)
                    : key_of(objects, thread, operation, value);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(objects->indexes[kind], key));
    if (!number) {
        number =
            1 + add_object(objects,
                           (struct first_use){value, size, objects->result->threads[thread].process,
                                              operation, block});
        g_hash_table_insert(objects->indexes[kind], key, GUINT_TO_POINTER(number));
    }
    return number - 1;
}

void objects_give_name(struct objects *objects, uint32_t index, const char *name)
{
    struct finding_object *object = FINDING_ITEM(objects->finding->objects, object, index);
    if (!object->name && *name)
        object->name = g_strdup(name);
}

/* Makes each event that frees memory be about the first thing in it that another thread then uses.
 */
static void link_frees(struct objects *objects)
{
    struct finding_event *frees[RECENT_FREES] = {0};
    size_t next = 0;
    FINDING_EACH (event, event, objects->finding->events) {
        if (event->object == INDEX_NONE || object_kind_of(event->operation) != OBJECT_MEMORY)
            continue;
        if (event->operation == OP_FREE) {
            frees[next++ % RECENT_FREES] = event;
            continue;
        }
        const struct first_use *uses = (const void *)objects->first_uses->data;
        for (size_t i = 0; i < MIN(next, RECENT_FREES); i++) {
            if (frees[i] && events_conflict(frees[i], event) &&
                uses[frees[i]->object].block == uses[event->object].block) {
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

static char *global_name(const struct run_result *result, const struct first_use *use)
{
    const struct loaded_module *holder = loaded_module_at(result, use->process, use->value);
    const struct module *module = holder ? module_get(holder->module) : NULL;
    return module ? symbols_data(module->path, use->value - holder->bias, use->size) : NULL;
}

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

static bool has_wrapper(const struct finding *finding, uint32_t location)
{
    FINDING_EACH (frame, frame, FINDING_ITEM(finding->locations, location, location)->frames)
        if (frame->wrapper)
            return true;
    return false;
}

static char *name_from_source(const struct finding *finding, const struct finding_event *event)
{
    const struct finding_frame *frame = location_frame(finding, event->location);
    const char *line = location_is_own(finding, event->location)
                           ? finding_source_line(finding, frame->file, frame->line)
                           : NULL;
    if (!line)
        return NULL;
    g_autofree char *name = has_wrapper(finding, event->location)
                                ? source_argument_name(line, event->operation)
                                : source_object_name(line, event->operation);
    return name && !source_names_package(frame->file, name) ? g_steal_pointer(&name) : NULL;
}

/* What each event's own line calls its object. */
struct namer {
    const struct finding *finding;
    GHashTable *names; /* from a location and an operation to a name, or NULL */
    /* From a line and an operation to its column plus 1, and to its address; or to SEVERAL. */
    GHashTable *columns;
    GHashTable *addresses;
};

#define SEVERAL ((void *)UINT64_MAX)

static void *line_key(const struct finding_frame *frame, uint32_t operation)
{
    return (void *)hash_mix(hash_mix(g_str_hash(frame->file), (uint64_t)frame->line << 32),
                            operation);
}

static void *site_key_of(const struct finding_event *event)
{
    return (void *)((uint64_t)event->location << 16 | event->operation);
}

static void note_once(GHashTable *table, void *key, uint64_t value)
{
    const void *known = g_hash_table_lookup(table, key);
    g_hash_table_insert(table, key, known && known != (void *)value ? SEVERAL : (void *)value);
}

static void count_accesses(struct namer *namer)
{
    g_autoptr(GHashTable) keys = g_hash_table_new(NULL, NULL);
    FINDING_EACH (event, event, namer->finding->events) {
        void *key;
        if (!g_hash_table_lookup_extended(keys, site_key_of(event), NULL, &key)) {
            const struct finding_frame *frame = location_frame(namer->finding, event->location);
            key = frame && frame_is_own(frame) ? line_key(frame, event->operation) : NULL;
            g_hash_table_insert(keys, site_key_of(event), key);
            note_once(namer->columns, key, key ? frame->column + 1 : 0);
        }
        note_once(namer->addresses, key, event->footprint.start);
    }
}

static bool makes_several_accesses(const struct namer *namer, const struct finding_event *event)
{
    const void *key = line_key(location_frame(namer->finding, event->location), event->operation);
    return operation_effects(event->operation) & EFFECT_INSTRUCTION &&
           g_hash_table_lookup(namer->columns, key) == SEVERAL &&
           g_hash_table_lookup(namer->addresses, key) == SEVERAL;
}

/* The text of a line that makes several accesses does not say which is which. */
static const char *own_name(struct namer *namer, const struct finding_event *event)
{
    const struct finding *finding = namer->finding;
    void *name;
    if (g_hash_table_lookup_extended(namer->names, site_key_of(event), NULL, &name))
        return name;
    /* The debug data has a wrapper's name for the thing, and the sentence its caller's line. */
    name = has_wrapper(finding, event->location) ? name_from_source(finding, event) : NULL;
    if (!name)
        name = name_from_debug_data(finding, event);
    if (!name && location_is_own(finding, event->location) && !makes_several_accesses(namer, event))
        name = name_from_source(finding, event);
    g_hash_table_insert(namer->names, site_key_of(event), name);
    return name;
}

static bool shows_name(const struct finding_event *event)
{
    return event->object != INDEX_NONE && object_kind_of(event->operation) != OBJECT_THREAD &&
           event->operation != OP_FREE && !event->is_internal &&
           !(event->footprint.start & OBJECT_IN_SCRIPT &&
             object_kind_of(event->operation) == OBJECT_MEMORY) &&
           (event->aspect == ASPECT_BEFORE ||
            operation_effects(event->operation) & EFFECT_INSTRUCTION);
}

static const char *last_member(const char *name)
{
    const char *end = name + strlen(name);
    while (end > name && end[-1] != '.' && end[-1] != '>')
        end--;
    return end;
}

/* Gives each nameless object the last name that a line has for it. Adds to `disputed` those that
 * lines take for different members, as happens when memory is used again. */
static void name_from_events(struct finding *finding, struct namer *namer, GHashTable *disputed)
{
    for (guint i = finding->events->len; i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        struct finding_object *object =
            shows_name(event) ? FINDING_ITEM(finding->objects, object, event->object) : NULL;
        const char *name = object && !object->named ? own_name(namer, event) : NULL;
        if (name && !object->name)
            object->name = g_strdup(name);
        else if (name && !g_str_equal(last_member(name), last_member(object->name)))
            g_hash_table_add(disputed, GUINT_TO_POINTER(event->object));
    }
}

/* An access goes by its own line's name. Without one it borrows another line's only within the life
 * of one heap block, since on a stack the same address is soon something else. */
static void name_accesses(struct objects *objects, struct namer *namer, GHashTable *disputed)
{
    struct finding *finding = objects->finding;
    g_autoptr(GHashTable) variants = g_hash_table_new(NULL, NULL);
    FINDING_EACH (event, event, finding->events) {
        const struct finding_object *object =
            shows_name(event) ? FINDING_ITEM(finding->objects, object, event->object) : NULL;
        if (!object || object->named || !object->name ||
            !(operation_effects(event->operation) & EFFECT_INSTRUCTION))
            continue;
        const struct first_use use =
            g_array_index(objects->first_uses, struct first_use, event->object);
        const char *name = own_name(namer, event);
        if (name ? g_str_equal(name, object->name)
                 : use.block && !g_hash_table_contains(disputed, GUINT_TO_POINTER(event->object)))
            continue;
        void *key = (void *)hash_mix(hash_mix(0, event->object), (uintptr_t)g_intern_string(name));
        if (!g_hash_table_contains(variants, key)) {
            const uint32_t variant = add_object(objects, use);
            FINDING_ITEM(finding->objects, object, variant)->name = g_strdup(name);
            g_hash_table_insert(variants, key, GUINT_TO_POINTER(variant));
        }
        event->object = GPOINTER_TO_UINT(g_hash_table_lookup(variants, key));
    }
}

/* For a script's lock or queue that its adapter has no name for, as in `@jobs << job`. */
static void name_from_receivers(struct finding *finding)
{
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    FINDING_EACH (event, event, finding->events) {
        if (!(event->footprint.start & OBJECT_IN_SCRIPT) || event->object == INDEX_NONE ||
            !event_is_operation(event) || !g_hash_table_add(tried, site_key_of(event)))
            continue;
        struct finding_object *object = FINDING_ITEM(finding->objects, object, event->object);
        const struct finding_frame *frame = location_frame(finding, event->location);
        const char *line =
            frame && !object->name ? finding_source_line(finding, frame->file, frame->line) : NULL;
        if (line)
            object->name = source_script_object_name(line, event->operation);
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
        if (!object->name && wait.location != INDEX_NONE)
            object->name = name_from_source(finding, &wait);
    }
}

static const char *kind_of(uint32_t operation)
{
    static const char *const kinds[OPERATION_COUNT] = {
        [OP_MUTEX_LOCK] = "mutex",        [OP_MUTEX_UNLOCK] = "mutex",
        [OP_READ_LOCK] = "rwlock",        [OP_WRITE_LOCK] = "rwlock",
        [OP_RW_UNLOCK] = "rwlock",        [OP_SPIN_LOCK] = "spinlock",
        [OP_SPIN_UNLOCK] = "spinlock",    [OP_COND_WAIT] = "condition",
        [OP_COND_SIGNAL] = "condition",   [OP_SEM_WAIT] = "semaphore",
        [OP_SEM_POST] = "semaphore",      [OP_BARRIER] = "barrier",
        [OP_ONCE] = "once flag",          [OP_FUTEX_WAIT] = "futex",
        [OP_FUTEX_WAKE] = "futex",        [OP_FILE_LOOK] = "file",
        [OP_FILE_CHANGE] = "file",        [OP_QUEUE_PUT] = "queue",
        [OP_QUEUE_TAKE] = "queue",        [OP_CHANNEL_SEND] = "channel",
        [OP_CHANNEL_RECEIVE] = "channel", [OP_CHANNEL_CLOSE] = "channel",
        [OP_SELECT] = "channel",          [OP_GROUP_ADD] = "wait group",
        [OP_GROUP_WAIT] = "wait group",   [OP_TIMER_SET] = "timer"};
    return kinds[operation];
}

static guint count_use(GHashTable *uses, const char *name)
{
    const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(uses, name)) + 1;
    g_hash_table_insert(uses, g_strdup(name), GUINT_TO_POINTER(count));
    return count;
}

/* NULL unless the line that allocated it is known. */
static char *birthplace_name(const struct objects *objects, const struct first_use *use)
{
    const uint32_t location = use->block ? callers_locate(objects->callers, INDEX_NONE,
                                                          use->block->made.path, OP_ALLOCATE)
                                         : INDEX_NONE;
    if (!location_is_own(objects->finding, location))
        return NULL;
    const char *kind = kind_of(use->operation);
    g_autofree char *place = location_words(objects->finding, location);
    return g_strdup_printf("%s%s (allocated at %s)", kind ? "the " : "", kind ? kind : "memory",
                           place);
}

static char *made_up_name(const struct finding *finding, const struct first_use *use,
                          GHashTable *uses)
{
    const char *kind = kind_of(use->operation);
    if (kind)
        return g_strdup_printf("%s %u", kind, count_use(uses, kind));
    if (object_kind_of(use->operation) == OBJECT_DESCRIPTOR)
        return g_strdup_printf("descriptor %d", (int)use->value);
    if (object_kind_of(use->operation) == OBJECT_THREAD)
        return thread_words(finding, finding_thread_index(finding, (uint32_t)use->value));
    if (use->value & OBJECT_IN_SCRIPT)
        return g_strdup_printf("variable %u", count_use(uses, "variable"));
    return g_strdup_printf("memory 0x%" PRIx64, use->value);
}

static void find_names(struct objects *objects)
{
    struct finding *finding = objects->finding;
    for (guint i = 0; i < finding->objects->len; i++) {
        const struct first_use *use = &g_array_index(objects->first_uses, struct first_use, i);
        struct finding_object *object = FINDING_ITEM(finding->objects, object, i);
        if (!object->name && object_kind_of(use->operation) == OBJECT_MEMORY)
            object->name = global_name(objects->result, use);
        object->named = object->name;
    }
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) columns = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) addresses = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) disputed = g_hash_table_new(NULL, NULL);
    struct namer namer = {finding, names, columns, addresses};
    count_accesses(&namer);
    name_from_events(finding, &namer, disputed);
    name_accesses(objects, &namer, disputed);
    name_from_receivers(finding);
    name_from_stacks(finding);
}

void objects_name(struct objects *objects)
{
    struct finding *finding = objects->finding;
    find_names(objects);
    link_frees(objects);
    const struct first_use *first_uses = (const void *)objects->first_uses->data;
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < finding->objects->len; i++) {
        struct finding_object *object = FINDING_ITEM(finding->objects, object, i);
        object->named = object->name;
        if (!object->named)
            object->name = birthplace_name(objects, &first_uses[i]);
        if (!object->name) {
            object->name = made_up_name(finding, &first_uses[i], kinds);
            continue;
        }
        /* Two locks that are both `account->lock` must be told apart in a cycle. */
        const guint number = kind_of(first_uses[i].operation) ? count_use(names, object->name) : 1;
        if (number > 1) {
            g_autofree char *shared = object->name;
            object->name = g_strdup_printf("%s #%u", shared, number);
        }
    }
}
