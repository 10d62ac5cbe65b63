#include "goroutine.h"

#include "runtime/base/text.h"
#include "runtime/core/visits.h"
#include "runtime/modules/unwind.h"

enum {
    FIRST_BUCKETS = 256,
    /* As much as a hook has. Most points touch one page of it. */
    WORK_BYTES = 1 << GO_HOOK_STACK_SHIFT,
    WORKS_AT_ONCE = 64,
    GOROUTINES_AT_ONCE = 4096,
    MOST_ARGUMENT_BYTES = 256,
    /* Enough to get from a wait out to the program's own code. */
    MOST_FRAMES = 256
};

/* It lies at the top of its stack. */
struct work {
    _Alignas(16) unsigned char argument[MOST_ARGUMENT_BYTES];
    void (*function)(void *);
    struct cursor origin;
    uintptr_t context;
    uintptr_t caller_context;
    bool is_done;
    struct work *next;
};

static struct {
    struct goroutine *first_buckets[FIRST_BUCKETS];
    struct goroutine **buckets;
    size_t bucket_count;
    size_t count;
    struct goroutine *spare;
    struct goroutine *unused;
    size_t unused_count;
    struct work *spare_work;
    char *unused_stacks;
    size_t unused_stack_count;
} all = {.buckets = all.first_buckets, .bucket_count = FIRST_BUCKETS};

/* Valid only in the guest's own process. */
THREAD_STATE(struct goroutine *, own_goroutine);

struct goroutine *goroutine_of(struct thread *thread)
{
    return *own_goroutine(guest_of(thread));
}

static void reserve_stacks(void)
{
    all.unused_stacks = go_reserve((size_t)WORKS_AT_ONCE * WORK_BYTES);
    all.unused_stack_count = WORKS_AT_ONCE;
}

struct goroutine *goroutine_new(struct thread *parent, uintptr_t g)
{
    if (!all.unused_stacks) /* before any snapshot, since a run that reserves cannot be undone */
        reserve_stacks();
    if (!all.spare && !all.unused_count) {
        all.unused = go_reserve(GOROUTINES_AT_ONCE * sizeof *all.unused);
        all.unused_count = GOROUTINES_AT_ONCE;
    }
    struct goroutine *goroutine = all.spare ? all.spare : &all.unused[--all.unused_count];
    all.spare = goroutine->next;
    visits_make_room_for_thread();
    *goroutine = (struct goroutine){.thread = guest_new(parent), .g = g};
    return *own_goroutine(goroutine->thread) = goroutine;
}

void goroutine_end(struct goroutine *goroutine)
{
    thread_retire(goroutine->thread);
    goroutine->next = all.spare;
    all.spare = goroutine;
}

static struct goroutine **link_to(uintptr_t g)
{
    struct goroutine **link = &all.buckets[hash_mix(0, g) >> 32 & (all.bucket_count - 1)];
    while (*link && (*link)->g != g)
        link = &(*link)->next;
    return link;
}

static void add(struct goroutine *goroutine)
{
    goroutine->next = NULL;
    *link_to(goroutine->g) = goroutine;
}

static void grow(void)
{
    enum { GROWTH = 8 };
    struct goroutine *const *old = all.buckets;
    const size_t old_count = all.bucket_count;
    all.bucket_count *= GROWTH;
    all.buckets = go_reserve(all.bucket_count * sizeof(struct goroutine *));
    for (size_t i = 0; i < old_count; i++) {
        for (struct goroutine *goroutine = old[i], *next; goroutine; goroutine = next) {
            next = goroutine->next;
            add(goroutine);
        }
    }
}

void goroutine_put_down(struct goroutine *goroutine)
{
    if (++all.count > all.bucket_count)
        grow();
    add(goroutine);
}

void goroutine_pick_up(const struct goroutine *goroutine)
{
    *link_to(goroutine->g) = goroutine->next;
    all.count--;
}

struct goroutine *goroutine_find(uintptr_t g)
{
    return *link_to(g);
}

static struct work *take_work(void)
{
    struct work *work = all.spare_work;
    if (work) {
        all.spare_work = work->next;
        return work;
    }
    if (!all.unused_stack_count)
        reserve_stacks();
    return (struct work *)(void *)(all.unused_stacks + all.unused_stack_count-- * WORK_BYTES) - 1;
}

static void do_work(void *argument)
{
    struct work *work = argument;
    call_from(&work->origin, work->function, work->argument);
    work->is_done = true;
    context_switch(&work->context, work->caller_context);
}

static void leave_carrier(struct thread *guest)
{
    struct work *work = goroutine_of(guest)->work;
    context_switch(&work->context, work->caller_context);
}

bool goroutine_go_on(struct goroutine *goroutine)
{
    struct work *work = goroutine->work;
    context_switch(&work->caller_context, work->context);
    if (!work->is_done)
        return false;
    goroutine->thread->leave_carrier = NULL;
    goroutine->work = NULL;
    work->next = all.spare_work;
    all.spare_work = work;
    return true;
}

bool goroutine_work(struct goroutine *goroutine, const struct cursor *origin, bool may_leave,
                    void (*function)(void *), const void *argument, size_t size)
{
    struct work *work = goroutine->work = take_work();
    memcpy(work->argument, argument, least(size, sizeof work->argument));
    work->function = function;
    work->origin = *origin;
    work->is_done = false;
    work->context = context_prepare(work, do_work, work);
    goroutine->thread->leave_carrier = may_leave ? leave_carrier : NULL;
    return goroutine_go_on(goroutine);
}

void goroutine_visit(const struct goroutine *goroutine, void (*function)(void *), void *argument)
{
    struct cursor origin =
        goroutine->work ? goroutine->work->origin : goroutine_cursor(goroutine->g);
    origin.exact |= goroutine->is_parked && goroutine->call.operation == OP_THREAD_START;
    call_from(&origin, function, argument);
}

static void look_for_own_frame(void *is_found)
{
    struct cursor cursor = unwind_here();
    for (int depth = 0; depth < MOST_FRAMES && !*(bool *)is_found && unwind_step_safely(&cursor);
         depth++)
        *(bool *)is_found = go_code_at(cursor.pc - !cursor.exact) == GO_OWN;
}

bool goroutine_runs_own_code(const struct goroutine *goroutine)
{
    bool is_found = false;
    goroutine_visit(goroutine, look_for_own_frame, &is_found);
    return is_found;
}
