#include "own_pages.h"

#include <jostle.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, SHARED_FLAG = 1 };

static const struct jostle_symbol *store_maker, *allocator;

static __thread bool is_making_shared;

bool own_pages_hold(const void *start)
{
    return (uintptr_t)start % PAGE == 0;
}

/* It returns a std::unique_ptr, through `result`. */
static void *make_store(void *result, void *isolate, size_t size, uint8_t flag, uint8_t zeroed)
{
    is_making_shared = flag == SHARED_FLAG;
    ((__typeof__(make_store) *)store_maker->original)(result, isolate, size, flag, zeroed);
    is_making_shared = false;
    return result;
}

/* Node counts the bytes as usual, and will give them to `free`. Dropping the pages zeroes them
 * without using any memory. */
static void *allocate(void *self, size_t size)
{
    void *bytes = ((__typeof__(allocate) *)allocator->original)(self, size);
    const size_t whole = (size + PAGE - 1) / PAGE * PAGE;
    void *pages = bytes && is_making_shared ? aligned_alloc(PAGE, whole) : NULL;
    const bool is_ready = pages && madvise(pages, whole, MADV_DONTNEED) == 0;
    if (pages)
        free(is_ready ? bytes : pages);
    return is_ready ? pages : bytes;
}

bool own_pages_enlist(void)
{
    static const char make[] = "_ZN2v88internal12BackingStore8AllocateEPNS0_7IsolateEmNS0_"
                               "10SharedFlagENS0_15InitializedFlagE";
    static const char take[] = "_ZN4node24NodeArrayBufferAllocator8AllocateEm";
    if (!jostle_exported(make) || !jostle_exported(take))
        return false;
    store_maker = jostle_replace(make, (void *)make_store);
    allocator = jostle_replace(take, (void *)allocate);
    return true;
}
