#include "allocation.h"

#include "runtime/arch/residue.h"
#include "runtime/core/details.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/libc_functions.h"
#include "runtime/modules/modules.h"

EXPORTED void *wrap_malloc(size_t size) __asm__("malloc");

bool allocation_is_libcs(void)
{
    if (modules_entered) /* only libc's own are wrapped there */
        return libc_find("malloc", NULL) && libc_find("free", NULL);
    static enum { UNKNOWN, YES, NO } answer;
    if (answer == UNKNOWN)
        answer =
            exports_find("malloc", false, NULL) == (void *)wrap_malloc &&
                    exports_find("malloc", true, NULL) == exports_find_in_libc("malloc", NULL) &&
                    exports_find("free", true, NULL) == exports_find_in_libc("free", NULL)
                ? YES
                : NO;
    return answer == YES;
}

static __attribute__((noinline)) bool may_record(void)
{
    return shared->plan.traced && allocation_is_libcs();
}

static inline bool records(void)
{
    return __builtin_expect(details_wanted(), false) && may_record();
}

static void *made(void *block, size_t size)
{
    if (block)
        details_of_heap(block, size ? size : 1);
    return block;
}

void allocation_ends(const void *block)
{
    if (records() && block)
        details_of_heap(block, 0);
}

/* Begins a wrapper, and declares `next`, the function that it stands before. */
#define FIND_NEXT(name)                   \
    RESIDUE_NOTE_FRAME();                 \
    static __typeof__(wrap_##name) *next; \
    if (!next)                            \
    next = (__typeof__(next))libc_next(#name)

void *wrap_malloc(size_t size)
{
    FIND_NEXT(malloc);
    return records() ? made(next(size), size) : next(size);
}

#define WRAP_ALLOCATOR(name, parameters, arguments, bytes)               \
    EXPORTED void *wrap_##name parameters __asm__(#name);                \
    void *wrap_##name parameters                                         \
    {                                                                    \
        FIND_NEXT(name);                                                 \
        return records() ? made(next arguments, bytes) : next arguments; \
    }
WRAP_ALLOCATOR(calloc, (size_t count, size_t size), (count, size), (count * size))
WRAP_ALLOCATOR(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
WRAP_ALLOCATOR(memalign, (size_t alignment, size_t size), (alignment, size), size)
WRAP_ALLOCATOR(valloc, (size_t size), (size), size)
WRAP_ALLOCATOR(pvalloc, (size_t size), (size), size)

EXPORTED void *wrap_realloc(void *block, size_t size) __asm__("realloc");
void *wrap_realloc(void *block, size_t size)
{
    FIND_NEXT(realloc);
    if (!records())
        return next(block, size);
    void *moved = next(block, size);
    if (moved || size == 0)
        allocation_ends(block);
    return made(moved, size);
}

EXPORTED int wrap_posix_memalign(void **block, size_t alignment,
                                 size_t size) __asm__("posix_memalign");
int wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    FIND_NEXT(posix_memalign);
    if (!records())
        return next(block, alignment, size);
    const int error = next(block, alignment, size);
    if (!error)
        made(*block, size);
    return error;
}

void allocation_request_functions(void)
{
    static const char *const names[] = {"malloc", "calloc",   "realloc",        "aligned_alloc",
                                        "valloc", "pvalloc",  "posix_memalign", "memalign",
                                        "free",   "mallinfo", "mallinfo2"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        libc_request(names[i], exports_find_own(names[i]));
    libc_request("malloc_usable_size", NULL);
}
