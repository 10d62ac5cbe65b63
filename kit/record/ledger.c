#include "ledger.h"

#include "protocol/place.h"

#include <glib.h>

enum { CAPACITY = 1 << 13, BUCKETS = 1 << 13 };

/* Links are indexes plus 1, so that zeroed memory is an empty table. */
struct ledger {
    uint32_t added;
    uint32_t hand; /* the next candidate for eviction */
    uint32_t buckets[BUCKETS];
    struct object pool[CAPACITY];
};

struct ledger *ledger_new(void)
{
    struct ledger *ledger = g_new(struct ledger, 1);
    memset(ledger, 0, offsetof(struct ledger, pool));
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    g_free(ledger);
}

static uint32_t *bucket_of(struct ledger *ledger, uint64_t key)
{
    return &ledger->buckets[hash_mix(0, key) % BUCKETS];
}

void ledger_clear(struct ledger *ledger)
{
    for (uint32_t i = 0; i < MIN(ledger->added, CAPACITY); i++)
        *bucket_of(ledger, ledger->pool[i].key) = 0;
    ledger->added = ledger->hand = 0;
}

/* The link that leads to the object with `key`, or the empty one that ends its chain. */
static uint32_t *link_to(struct ledger *ledger, uint64_t key)
{
    uint32_t *link = bucket_of(ledger, key);
    while (*link && ledger->pool[*link - 1].key != key)
        link = &ledger->pool[*link - 1].next;
    return link;
}

struct object *ledger_find(struct ledger *ledger, uint64_t key)
{
    const uint32_t link = *link_to(ledger, key);
    return link ? &ledger->pool[link - 1] : NULL;
}

/* The oldest object goes, but one that threads share has a second chance. */
static uint32_t evict(struct ledger *ledger)
{
    for (;;) {
        const uint32_t index = ledger->hand++ % CAPACITY;
        struct object *object = &ledger->pool[index];
        if (!object->shared) {
            *link_to(ledger, object->key) = object->next;
            return index;
        }
        object->shared = false;
    }
}

struct object *ledger_get(struct ledger *ledger, uint64_t key)
{
    const uint32_t link = *link_to(ledger, key);
    if (link)
        return &ledger->pool[link - 1];
    const uint32_t index = ledger->added < CAPACITY ? ledger->added : evict(ledger);
    uint32_t *bucket = bucket_of(ledger, key);
    struct object *object = &ledger->pool[index];
    object->key = key;
    object->next = *bucket;
    object->number = ledger->added++;
    object->access_count = 0;
    object->shared = object->released = false;
    object->writer = object->writer_site = 0;
    object->writer_thread = 0;
    *bucket = index + 1;
    return object;
}
