#include "readable.h"

#include "protocol/arch/kernel.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

/* Enough for a few threads' stacks and the data that they share. */
enum { KNOWN_PAGES = 16, PAGE_BYTES = 4096 };

/* Each is named by its last byte, so that none is 0. */
static uintptr_t known_pages[KNOWN_PAGES];

static uintptr_t *slot_for(uintptr_t page)
{
    return &known_pages[(page >> 12 ^ page >> 23) % KNOWN_PAGES];
}

bool is_readable(const void *address)
{
    /* The kernel copies the set before it rejects the operation. */
    return address && KERNEL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != -EFAULT;
}

bool is_still_readable(const void *address)
{
    const uintptr_t page = (uintptr_t)address | (PAGE_BYTES - 1);
    if (*slot_for(page) == page && page - (uintptr_t)address >= sizeof(uint64_t) - 1)
        return true;
    if (!is_readable(address))
        return false;
    readable_note(address);
    return true;
}

void readable_note(const void *address)
{
    const uintptr_t page = (uintptr_t)address | (PAGE_BYTES - 1);
    *slot_for(page) = page;
}

void readable_forget(void)
{
    memset(known_pages, 0, sizeof known_pages);
}
