#include "memory.h"

#include "api.h"
#include "atomics.h"
#include "own_pages.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    /* An access takes two signals, so this many make a run about half a second longer. */
    MOST_ACCESSES = 50000,
    MOST_STORES = 4096,
    /* Generated code has no address that lasts, so an access is placed by what it touches. Cells
     * this far apart share a place, which bounds the number of sites. */
    PLACES_IN_STORE = 64,
    PLACED_STORES = 16,
    CELL_BYTES = 4
};

/* V8's BackingStore, and its bytes. */
struct store {
    const void *owner;
    char *start;
    size_t size;
    uint64_t number;
};

static struct {
    const struct jostle_symbol *send, *set_permissions;
    void *(*data)(const void *owner);
    size_t (*length)(const void *owner);
    int workers;
    const char *unwatched; /* why some memory is */
    unsigned accesses;
    uint64_t sent;
    size_t count;
    struct store stores[MOST_STORES];
} memory;

/* Memory that only the main thread can still reach has no races. */
static void note_unwatched(const char *why)
{
    memory.unwatched = memory.unwatched ? memory.unwatched : why;
    if (memory.unwatched && memory.workers > 0)
        node_doubt(memory.unwatched);
}

void memory_count_worker(int change)
{
    memory.workers += change;
    note_unwatched(NULL);
}

static struct store *store_at(const void *address)
{
    for (size_t i = memory.count; i-- > 0;)
        if ((uintptr_t)address - (uintptr_t)memory.stores[i].start < memory.stores[i].size)
            return &memory.stores[i];
    return NULL;
}

static struct store *store_of(const void *owner)
{
    for (size_t i = memory.count; i-- > 0;)
        if (memory.stores[i].owner == owner)
            return &memory.stores[i];
    return NULL;
}

static void forget(struct store *store)
{
    jostle_unwatch_memory(store->start);
    *store = memory.stores[--memory.count];
}

struct cell_name memory_cell_name(size_t offset)
{
    struct cell_name name;
    jostle_format(name.text, sizeof name.text, "byte %lu of shared memory", offset);
    return name;
}

static void on_access(const struct jostle_access *access)
{
    const struct store *store = store_at(access->address);
    if (!store || atomics_is_calling())
        return;
    if (access->is_done) {
        atomics_note_access(access->address);
        return;
    }
    if (++memory.accesses > MOST_ACCESSES) {
        note_unwatched("Node's workers make more than 50,000 plain accesses to shared memory in "
                       "a run, and the rest have no preemption points; give the test less data");
        while (memory.count > 0)
            forget(memory.stores);
        return;
    }
    const size_t offset = (size_t)((const char *)access->address - store->start);
    const uint64_t place =
        store->number % PLACED_STORES * PLACES_IN_STORE + offset / CELL_BYTES % PLACES_IN_STORE;
    const struct cell_name name = memory_cell_name(offset);
    if (node_self()->env)
        node_start_searching();
    if (atomics_is_spinning())
        jostle_act(&(struct jostle_action){.kind = JOSTLE_YIELD, .place = place});
    const enum jostle_action_kind plain = access->writes ? JOSTLE_WRITE : JOSTLE_READ;
    const struct jostle_action action = {.kind = access->is_atomic ? JOSTLE_ATOMIC : plain,
                                         .place = place,
                                         .object = (uintptr_t)access->address,
                                         .name = name.text};
    jostle_act(&action);
}

static bool watch(struct store *store)
{
    store->start = memory.data(store->owner);
    store->size = memory.length(store->owner);
    return store->size == 0 || (own_pages_hold(store->start) &&
                                jostle_watch_memory(store->start, store->size, on_access));
}

/* Node asks a SharedArrayBuffer for its store in order to send it. That returns a std::shared_ptr,
 * through `result`. */
static void *send_store(void **result, void *buffer)
{
    ((__typeof__(send_store) *)memory.send->original)(result, buffer);
    if (!*result || store_of(*result))
        return result;
    struct store store = {.owner = *result, .number = memory.sent++};
    if (memory.count < MOST_STORES && memory.data && memory.length && watch(&store))
        memory.stores[memory.count++] = store;
    else
        note_unwatched("Node's workers share memory that jostle could not watch, so plain accesses "
                       "to it have no preemption points; try --mode free as well");
    return result;
}

static void on_store_freed(struct jostle_event *event)
{
    struct store *store = store_of((const void *)event->args[0]);
    if (store)
        forget(store);
}

/* A store grows by making all of its pages accessible, the old ones too. */
static bool set_permissions(void *start, size_t size, int permissions)
{
    enum { READ_AND_WRITE = 2 };
    const bool is_done =
        ((__typeof__(set_permissions) *)memory.set_permissions->original)(start, size, permissions);
    for (size_t i = 0; i < memory.count && is_done && permissions == READ_AND_WRITE; i++) {
        struct store *store = &memory.stores[i];
        if (store->start == start && size >= store->size) {
            store->size = size;
            jostle_watch_memory(start, size, on_access);
        }
    }
    return is_done;
}

/* The kernel would fail the call instead of faulting. */
static void give_to_kernel(const void *buffer)
{
    struct store *store = store_at(buffer);
    if (!store)
        return;
    forget(store);
    note_unwatched("Node's workers share memory that is also read or written by a system call, so "
                   "plain accesses to it have no preemption points; copy through a Buffer instead");
}

static void give_all_to_kernel(const struct iovec *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        give_to_kernel(buffers[i].iov_base);
}

void memory_before_call(const struct jostle_event *event)
{
    const void *const argument = (const void *)event->args[1];
    const struct mmsghdr *const messages = argument; /* each begins with a struct msghdr */
    if (memory.count == 0)
        return;
    switch (event->number) {
    case SYS_getrandom:
        give_to_kernel((const void *)event->args[0]);
        break;
    case SYS_read:
    case SYS_write:
    case SYS_pread64:
    case SYS_pwrite64:
    case SYS_recvfrom:
    case SYS_sendto:
        give_to_kernel(argument);
        break;
    case SYS_readv:
    case SYS_writev:
    case SYS_preadv:
    case SYS_pwritev:
        give_all_to_kernel(argument, (size_t)event->args[2]);
        break;
    case SYS_recvmsg:
    case SYS_sendmsg:
        give_all_to_kernel(messages->msg_hdr.msg_iov, messages->msg_hdr.msg_iovlen);
        break;
    case SYS_sendmmsg:
        for (size_t i = 0; i < (unsigned)event->args[2]; i++)
            give_all_to_kernel(messages[i].msg_hdr.msg_iov, messages[i].msg_hdr.msg_iovlen);
        break;
    default:
        break;
    }
}

void memory_enlist(void)
{
    static const char grow[] = "_ZN2v84base2OS14SetPermissionsEPvmNS1_16MemoryPermissionE";
    static const char destroy[] = "_ZN2v88internal12BackingStoreD1Ev";
    memory.send =
        jostle_replace("_ZN2v817SharedArrayBuffer15GetBackingStoreEv", (void *)send_store);
    if (!jostle_exported(grow) || !jostle_exported(destroy) || !own_pages_enlist())
        return;
    memory.data = (__typeof__(memory.data))jostle_exported("_ZNK2v812BackingStore4DataEv");
    memory.length =
        (__typeof__(memory.length))jostle_exported("_ZNK2v812BackingStore10ByteLengthEv");
    memory.set_permissions = jostle_replace(grow, (void *)set_permissions);
    jostle_watch(destroy, on_store_freed);
    jostle_subscribe(JOSTLE_CALL);
}
