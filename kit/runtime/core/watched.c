#include "watched.h"

#include "protocol/arch/kernel.h"
#include "runtime/arch/faults.h"
#include "runtime/arch/stepping.h"
#include "runtime/base/basics.h"
#include "runtime/modules/readable.h"

#include <errno.h>
#include <jostle.h>
#include <sys/mman.h>

enum {
    PAGE = 4096,
    /* Each may cost the process two of its 65,530 mappings, and a fault looks through them all. */
    MOST_REGIONS = 4096,
    /* A copying instruction touches two places, and each may lie across two pages. */
    MOST_OPEN_PAGES = 4
};

struct region {
    uintptr_t start;
    size_t size; /* whole pages */
    void (*on_access)(const struct jostle_access *access);
};

static struct {
    size_t count;
    struct region all[MOST_REGIONS];
} regions;

/* The instruction that this thread is stepping over. */
static __thread struct {
    size_t count;
    uintptr_t pages[MOST_OPEN_PAGES];
    struct jostle_access access;
} step;

static struct region *region_at(uintptr_t address)
{
    for (size_t i = regions.count; i-- > 0;)
        if (address - regions.all[i].start < regions.all[i].size)
            return &regions.all[i];
    return NULL;
}

bool watched_holds(uintptr_t address)
{
    return region_at(address) != NULL;
}

static bool set_open(uintptr_t start, size_t size, bool is_open)
{
    readable_forget();
    return KERNEL(SYS_mprotect, start, size, is_open ? PROT_READ | PROT_WRITE : PROT_NONE) == 0;
}

void jostle_expose_memory(const void *address, bool is_exposed)
{
    if (watched_holds((uintptr_t)address))
        set_open((uintptr_t)address / PAGE * PAGE, PAGE, is_exposed);
}

static bool begin_step(const void *address, ucontext_t *context)
{
    const struct region *region = region_at((uintptr_t)address);
    if (!region || step.count == MOST_OPEN_PAGES)
        return false;
    if (step.count == 0) {
        const struct jostle_access access = {address, fault_was_write(context),
                                             fault_was_atomic(context), false};
        region->on_access(&access);
        step.access = access;
    }
    step.pages[step.count++] = (uintptr_t)address;
    jostle_expose_memory(address, true);
    context_set_stepping(context, true);
    return true;
}

static bool end_step(ucontext_t *context)
{
    if (step.count == 0)
        return false;
    const struct region *region = region_at((uintptr_t)step.access.address);
    step.access.is_done = true;
    if (region)
        region->on_access(&step.access);
    while (step.count > 0)
        jostle_expose_memory((const void *)step.pages[--step.count], false);
    context_set_stepping(context, false);
    return true;
}

static bool take_fault(const siginfo_t *info, ucontext_t *context)
{
    const int error = errno;
    const bool is_taken = info->si_signo == SIGTRAP
                              ? info->si_code == TRAP_TRACE && end_step(context)
                              : info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR &&
                                    begin_step(info->si_addr, context);
    errno = error;
    return is_taken;
}

bool jostle_watch_memory(void *start, size_t size,
                         void (*on_access)(const struct jostle_access *access))
{
    const struct region added = {(uintptr_t)start, (size + PAGE - 1) / PAGE * PAGE, on_access};
    struct region *region = region_at(added.start);
    if ((!region && regions.count == MOST_REGIONS) || !set_open(added.start, added.size, false))
        return false;
    if (size > 0)
        *(region ? region : &regions.all[regions.count++]) = added;
    /* The advice keeps its mapping from merging with the next each time, which halves the cost. */
    KERNEL(SYS_madvise, added.start, added.size, MADV_RANDOM);
    fault_filter = take_fault;
    return true;
}

void jostle_unwatch_memory(void *start)
{
    struct region *region = region_at((uintptr_t)start);
    if (!region)
        return;
    set_open(region->start, region->size, true);
    KERNEL(SYS_madvise, region->start, region->size, MADV_NORMAL);
    *region = regions.all[--regions.count];
}
