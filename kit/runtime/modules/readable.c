#include "readable.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/basics.h"

#include <errno.h>

/* Enough for a few threads' stacks and the data that they share. */
enum { KNOWN_PAGES = 16, PAGE_BYTES = 4096 };

/* Each is named by its last byte. When there is no more room, the oldest goes. */
static struct {
    size_t added;
    uintptr_t pages[KNOWN_PAGES];
} known;

static bool is_known(uintptr_t page)
{
    for (size_t i = 0, count = least(known.added, KNOWN_PAGES); i < count; i++)
        if (known.pages[i] == page)
            return true;
    return false;
}

bool is_readable(const void *address)
{
    /* The kernel copies the set before it rejects the operation. */
    return address && KERNEL(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != -EFAULT;
}

bool is_still_readable(const void *address)
{
    const uintptr_t page = (uintptr_t)address | (PAGE_BYTES - 1);
    if (is_known(page) && page - (uintptr_t)address >= sizeof(uint64_t) - 1)
        return true;
    if (!is_readable(address))
        return false;
    readable_note(address);
    return true;
}

void readable_note(const void *address)
{
    const uintptr_t page = (uintptr_t)address | (PAGE_BYTES - 1);
    if (is_known(page))
        return;
    size_t added = known.added;
    known.pages[added % KNOWN_PAGES] = page;
    /* A plain store could undo another task's forgetting. */
    __atomic_compare_exchange_n(&known.added, &added, added + 1, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
}

void readable_forget(void)
{
    known.added = 0;
}
