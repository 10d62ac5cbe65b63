/* Memory for adapters, which keep off the target's allocator. For the thread that has the turn. */
#ifndef JOSTLE_LASTING_H
#define JOSTLE_LASTING_H

#include <stddef.h>
#include <stdint.h>

/* Zeroed, it is empty. Setting `used` to 0 gives back all that was taken. */
struct area {
    uint8_t *start;
    size_t used;
    size_t size;
};

void *area_take(struct area *area, size_t size);

/* These last as long as the process. */
void *lasting_zeros(size_t size);
void *lasting_copy(const void *bytes, size_t size);
const char *lasting_text(const char *text);

uint64_t hash_text(uint64_t hash, const char *text);

#endif
