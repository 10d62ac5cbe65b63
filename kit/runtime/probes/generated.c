/* While a thread runs that has not yet been seen in generated code, that code is made
 * non-executable, so that the thread's first step into it is a fault. */
#include "generated.h"

#include "protocol/arch/kernel.h"
#include "runtime/arch/callback.h"
#include "runtime/arch/faults.h"
#include "runtime/arch/frames.h"
#include "runtime/base/mappings.h"
#include "runtime/base/text.h"
#include "runtime/core/details.h"
#include "runtime/core/turn.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

#include <sys/mman.h>

/* A JIT compiler keeps its code in a few large regions. With more than can be watched, each thread
 * is taken to run some. */
enum { MOST_REGIONS = 512 };

static struct {
    void (*unmasking)(struct thread *self); /* the mode's own */
    bool listed;                            /* `regions` is up to date */
    bool hidden;
    struct kernel_action handler; /* the one that catch_fetch stands in for meanwhile */
    uint32_t process;             /* index plus 1 of the one in which a thread has been seen */
    size_t count;
    struct mapping regions[MOST_REGIONS];
} code;

/* What has been made executable by others than an adapter's runtime. */
static struct {
    size_t count;
    struct {
        uintptr_t start;
        uintptr_t end;
    } ranges[MOST_REGIONS];
} others;

/* Index plus 1 of the process in which this thread was seen. */
static __thread uint32_t seen_in;

/* A compiler may make the same pages executable again for each function. */
static void add_others_range(uintptr_t start, uintptr_t end)
{
    for (size_t i = 0; i < others.count; i++) {
        if (start <= others.ranges[i].end && end >= others.ranges[i].start) {
            others.ranges[i].start = least(start, others.ranges[i].start);
            others.ranges[i].end = end > others.ranges[i].end ? end : others.ranges[i].end;
            return;
        }
    }
    if (others.count < MOST_REGIONS) {
        others.ranges[others.count].start = start;
        others.ranges[others.count++].end = end;
    }
}

/* An adapter's runtime is the module whose functions it hooks. */
void generated_note_code(const struct caller *caller, uintptr_t start, size_t size)
{
    const bool is_adapted =
        details_follows_script() && modules_is_hooked(site_module(unwind_site(caller)));
    shared->control.made_code |= is_adapted ? CODE_OF_ADAPTED_RUNTIME : CODE_OF_OTHERS;
    if (!is_adapted && shared->plan.finds_generated_code)
        add_others_range(start, start + size);
}

/* The kernel lists generated code and the trampolines next to it as one mapping. */
static void add_part(const struct mapping *mapping, uintptr_t from, uintptr_t to)
{
    const uintptr_t end = least(to, mapping->end);
    for (uintptr_t start = from > mapping->start ? from : mapping->start, next = 0;
         start < end && code.count < MOST_REGIONS; start = next) {
        struct mapping region = *mapping;
        region.start = start;
        region.end = least(patch_next_owned(start, &next), end);
        if (region.start < region.end)
            code.regions[code.count++] = region;
    }
}

static bool add_region(const struct mapping *mapping, void *unused)
{
    (void)unused;
    const bool loaded =
        module_at(mapping->start) && mapping->of_file && !(mapping->protection & PROT_WRITE);
    if (!(mapping->protection & PROT_EXEC) || loaded || mapping->of_kernel)
        return true;
    if (!details_follows_script() || shared->plan.finds_generated_code & CODE_OF_ADAPTED_RUNTIME ||
        others.count == MOST_REGIONS)
        add_part(mapping, mapping->start, mapping->end);
    else
        for (size_t i = 0; i < others.count; i++)
            add_part(mapping, others.ranges[i].start, others.ranges[i].end);
    return code.count < MOST_REGIONS;
}

static void protect(int kept)
{
    for (const struct mapping *region = code.regions; region < code.regions + code.count; region++)
        KERNEL(SYS_mprotect, region->start, region->end - region->start,
               (region->protection | PROT_READ) & kept);
}

static void reveal(void)
{
    if (!code.hidden)
        return;
    code.hidden = false;
    protect(~0);
    KERNEL(SYS_rt_sigaction, SIGSEGV, &code.handler, NULL, sizeof(uint64_t));
}

static void count_thread(void)
{
    static char text[320];
    seen_in = this_process + 1;
    if (code.process != seen_in) {
        code.process = seen_in;
        return;
    }
    note_add(
        NOTE_DOUBT, 0, text,
        text_format(text, sizeof text,
                    "several threads of '%s' run generated code, as a JIT compiler's, which has no "
                    "preemption points; only the order of their calls was searched, so races on "
                    "memory were not; try --mode free as well",
                    shared->processes[this_process].program));
    run_finish(ENDING_REORDERABLE);
}

/* Any other fault comes again, and then reaches the proper handler. */
static void catch_fetch(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    reveal();
    const uintptr_t pc = interrupted_pc(context);
    for (size_t i = 0; i < code.count && (uintptr_t)info->si_addr == pc; i++)
        if (pc >= code.regions[i].start && pc < code.regions[i].end &&
            !is_callback_trampoline((const uint8_t *)pc, code.regions[i].end - pc))
            count_thread();
}

static void hide(void)
{
    static const struct kernel_action catcher = {
        catch_fetch, SA_SIGINFO | SA_ONSTACK | FLAG_RESTORER, return_from_signal, UINT64_MAX};
    if (code.hidden)
        return;
    if (!code.listed) {
        code.count = 0;
        code.listed = true;
        mappings_each(add_region, NULL);
    }
    if (code.count == MOST_REGIONS) {
        count_thread();
        return;
    }
    code.hidden = true;
    KERNEL(SYS_rt_sigaction, SIGSEGV, &catcher, &code.handler, sizeof(uint64_t));
    protect(~PROT_EXEC);
}

/* A thread's signals are masked whenever another may have run, so this precedes each of its turns.
 */
static void on_unmasking(struct thread *self)
{
    code.unmasking(self);
    self->mask &= ~(UINT64_C(1) << (SIGSEGV - 1));
    if (seen_in == this_process + 1 || process_of(self)->threads.length < 2)
        reveal();
    else if (shared->control.made_code)
        hide();
}

void generated_watch_call(struct thread *self, long number, uint32_t operation)
{
    if (!code.unmasking) {
        code.unmasking = mode.unmasking;
        mode.unmasking = on_unmasking;
    }
    const bool maps = number == SYS_mmap || number == SYS_mprotect || number == SYS_pkey_mprotect ||
                      number == SYS_munmap || number == SYS_mremap;
    if (!maps && number != SYS_rt_sigaction && operation != OP_FORK &&
        operation != OP_THREAD_CREATE)
        return;
    reveal();
    code.listed &= !maps;
    runtime_mask(self);
}
