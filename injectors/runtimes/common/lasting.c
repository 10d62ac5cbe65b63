#include "lasting.h"

#include <jostle.h>
#include <string.h>
#include <sys/mman.h>

/* Enough for most programs, and only the pages that are used cost anything. */
enum { FIRST_BYTES = 4 << 20 };

static struct area lasting;

/* Memory that is outgrown is left as it is, as pointers lead into it. */
void *area_take(struct area *area, size_t size)
{
    size = (size + sizeof(void *) - 1) & -sizeof(void *);
    if (area->used + size >= area->size) {
        const size_t next = 2 * (area->size + size) + FIRST_BYTES;
        *area = (struct area){mmap(NULL, next, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
                              0, next};
        if (area->start == MAP_FAILED)
            jostle_give_up("the target has no memory left for jostle's adapter; raise ulimit -v");
    }
    area->used += size;
    return area->start + area->used - size;
}

void *lasting_zeros(size_t size)
{
    return area_take(&lasting, size);
}

void *lasting_copy(const void *bytes, size_t size)
{
    return memcpy(area_take(&lasting, size), bytes, size);
}

const char *lasting_text(const char *text)
{
    return lasting_copy(text, strlen(text) + 1);
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    const uint64_t prime = 0x100000001b3;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * prime;
    return hash * prime;
}
