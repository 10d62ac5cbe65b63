#include "reuse.h"

#include "runtime/core/turn.h"
#include "store.h"

#include <string.h>
#include <sys/mman.h>

/* Far from where the kernel puts anything, so that the target's addresses are as without it. */
#define STORE_ADDRESS 0x200000000000

struct store *store;

extern unsigned char __start_jostle_lookups[], __stop_jostle_lookups[];

static bool begin_first_run(void)
{
    store->spoiled = !snapshot_take();
    return false;
}

static bool make_store(size_t most_pages)
{
    const long address = KERNEL(
        SYS_mmap, STORE_ADDRESS, sizeof *store + most_pages * PAGE_BYTES, PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    if (address != STORE_ADDRESS)
        return false;
    store = (struct store *)address;
    store->program_break = (uintptr_t)KERNEL(SYS_brk, 0);
    store->most_pages = most_pages;
    store->only_stacks = true;
    float_control_save(&store->float_control);
    return true;
}

bool reuse_start(void)
{
    return make_store(FEW_PAGES) &&
           on_other_stack(begin_first_run, store_stack_top(), &store->resume, &store->resume);
}

void reuse_start_copy(bool saves_much)
{
    if (!make_store(saves_much ? MANY_PAGES : FEW_PAGES))
        return;
    store->is_copy = true;
    begin_first_run();
}

bool reuse_put_back(void)
{
    const size_t size = least((uintptr_t)__stop_jostle_lookups - (uintptr_t)__start_jostle_lookups,
                              sizeof store->lookups);
    memcpy(store->lookups, __start_jostle_lookups, size);
    if (!undo_run() || !snapshot_restore())
        return false;
    memcpy(__start_jostle_lookups, store->lookups, size);
    return true;
}

void reuse_tell_runner(void)
{
    __atomic_store_n(&shared->control.rested, REST_WAITING, __ATOMIC_RELEASE);
    futex_raise(&shared->control.attention);
}

static bool begin_next_run(void)
{
    if (!reuse_put_back())
        KERNEL(SYS_exit_group, 0);
    float_control_load(&store->float_control);
    reuse_tell_runner();
    struct control *control = &shared->control;
    for (uint32_t seen; (seen = __atomic_load_n(&control->rested, __ATOMIC_ACQUIRE)) != REST_OVER;)
        futex_sleep(&control->rested, seen, 0);
    return true;
}

void reuse_finish(struct thread *self)
{
    if (!store_is_live() || self->index != 0 || world->any_robust || shared->totals.unscheduled)
        return;
    runtime_mask(self);
    const uint64_t effort = shared->totals.effort;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (thread != self && !turn_lend(self, thread, TURN_TO_REST))
            return;
    shared->totals.effort = effort;
    uintptr_t unused = 0;
    on_other_stack(begin_next_run, store_stack_top(), &unused, &store->resume);
}
