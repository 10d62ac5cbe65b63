#include "store_buffer.h"

#include "choice.h"
#include "injection.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/single.h"
#include "runtime/base/text.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/paths.h"
#include "runtime/modules/unwind.h"
#include "scheduler.h"

static const char *start(void);

JOSTLE_INJECTOR(store_buffer) = {
    .abi = JOSTLE_ABI,
    .name = "store-buffer",
    .summary = "a store reaches other threads only after a later load, as x86 allows",
    .tier = JOSTLE_BY_DEFAULT,
    .start = start,
};

enum {
    /* A real buffer has dozens of entries. A fence belongs much nearer to its store than these. */
    MAX_STORES = 16,
    MAX_LOADS = 32,
    /* Threads that have a buffer at once. One is enough for nearly every bug. */
    MAX_BUFFERS = 8,
    /* More than the runtime's frames take of a thread's stack while it is stopped. */
    RUNTIME_STACK_BYTES = 32 << 10
};

struct buffered_store {
    uintptr_t address;
    size_t size;
    /* The bytes that memory does not hold: the old ones, or while it is hidden the new. */
    uint8_t other[MAX_KNOWN_STORE];
};

struct buffer {
    uint32_t owner;  /* index plus 1 of its thread, or 0 */
    uint32_t waiter; /* the same, of a thread that waits for it to drain */
    bool is_hidden;
    unsigned count;
    unsigned loads;
    uint64_t progress; /* what control.progress is if nothing unexpected has happened */
    uintptr_t loaded;  /* the address of the load in hand */
    struct next_sites next;
    struct buffered_store stores[MAX_STORES]; /* oldest first */
};

struct buffers {
    unsigned used; /* of `all`; the rest may hold anything */
    bool is_counted;
};

static RUN_STATE(struct buffers, buffers);
static RUN_TABLE(struct buffer, all, MAX_BUFFERS);

/* That of the injector's choices, or 0 if it is off. */
static uint32_t aspect;

static const char *start(void)
{
    aspect = ASPECT_INJECTOR + injection_starting()->index;
    return NULL;
}

static struct buffer *find_buffer(uint32_t owner)
{
    for (unsigned i = 0; i < buffers->used; i++)
        if (all[i].owner == owner)
            return &all[i];
    return NULL;
}

/* Memory already holds its stores. */
static void drain(struct buffer *buffer)
{
    buffer->owner = 0;
    while (buffers->used > 0 && !all[buffers->used - 1].owner)
        buffers->used--;
}

/* A buffer that is not hidden has drained if its thread is not the one that is running. */
static struct buffer *new_buffer(const struct thread *self)
{
    for (unsigned i = buffers->used; i-- > 0;)
        if (!all[i].is_hidden)
            drain(&all[i]);
    struct buffer *buffer = find_buffer(0);
    if (!buffer && buffers->used < MAX_BUFFERS)
        buffer = &all[buffers->used++];
    if (buffer) {
        memset(buffer, 0, offsetof(struct buffer, stores));
        buffer->owner = self->index + 1;
    }
    return buffer;
}

/* Two threads that share one processor take turns on it, and each change drains its buffer. */
static bool shares_only_processor(const struct thread *self)
{
    const uint32_t cpus = shared->settings.cpus;
    const uint64_t exist = cpus >= 64 ? UINT64_MAX : (UINT64_C(1) << cpus) - 1;
    const uint64_t mine = exist & ~self->shunned_cpus;
    if (mine & (mine - 1))
        return false;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (thread != self && (exist & ~thread->shunned_cpus) == mine)
            return true;
    return false;
}

/* A signal's delivery drains the buffer, and its handler may store anything. */
static bool has_signal_due(const struct thread *self)
{
    uint64_t pending = 0;
    return self->masked &&
           (KERNEL(SYS_rt_sigpending, &pending, sizeof pending) < 0 || pending & ~self->mask);
}

static bool can_read(uintptr_t address, size_t size)
{
    const uintptr_t word = sizeof(uint64_t);
    return is_readable((const void *)(address / word * word)) &&
           is_readable((const void *)((address + size - 1) / word * word));
}

static bool add_store(struct buffer *buffer, const struct access_frame *frame)
{
    if (buffer->count == MAX_STORES || !can_read(frame->address, frame->size))
        return false;
    struct buffered_store *store = &buffer->stores[buffer->count++];
    store->address = frame->address;
    store->size = frame->size;
    memcpy(store->other, (const void *)frame->address, frame->size);
    return true;
}

/* Keeps the buffer if `is_clear` says that its thread will come straight to the next site. */
static bool go_on(const struct thread *self, struct buffer *buffer, bool is_clear)
{
    if (!is_clear || has_signal_due(self)) {
        drain(buffer);
        return false;
    }
    buffer->progress = shared->control.progress + 1; /* for leaving the runtime */
    return true;
}

/* Whether the thread has come here from its last site with nothing else running in between. */
static bool is_expected(const struct buffer *buffer, uintptr_t pc)
{
    for (unsigned i = 0; i < buffer->next.count; i++)
        if (buffer->next.pcs[i] == pc)
            return buffer->progress == shared->control.progress;
    return false;
}

/* The choice has the occurrence of the store's own point, and a visit only once it is taken. So a
 * store costs nothing more unless the plan names its site. */
static bool is_chosen(struct thread *self, const struct visit *point)
{
    const site_key site = site_with_aspect(point->site, aspect);
    if (!buffers->is_counted) /* so that the summary shows that the injector had a chance */
        visit_count(self, site, OP_STORE);
    buffers->is_counted = true;
    const struct visit asked = {.site = site,
                                .thread = self->index,
                                .count = point->count,
                                .alternatives = 2,
                                .planned = true};
    struct fired choice;
    if (shared->plan.count == 0 || !choice_is_planned_at(site) || !choose(&asked, &choice) ||
        choice.intervention.action != ACTION_VALUE || choice.intervention.value == 0)
        return false;
    struct visit *visit = visit_count(self, site, OP_STORE);
    visit->count = asked.count;
    visit->alternatives = asked.alternatives;
    choice.visit = (uint32_t)(visit - shared->visits);
    choice_record(&choice);
    static const char text[] = "keeps a store in its store buffer";
    if (shared->plan.traced)
        note_add(NOTE_FAULT, shared->totals.fired - 1, text, sizeof text - 1);
    return true;
}

bool store_buffer_before(struct thread *self, const struct access_frame *frame,
                         const struct visit *point)
{
    const bool begins =
        frame->operation == OP_STORE && aspect && mode.schedules && is_chosen(self, point);
    if (!begins && buffers->used == 0)
        return false;
    struct buffer *buffer = find_buffer(self->index + 1);
    if (buffer && !is_expected(buffer, frame->caller.pc)) {
        drain(buffer);
        buffer = NULL;
    }
    /* After a stop, an instruction that also reads has had stale bytes put back for it. */
    if (!buffer && begins && !(frame->updates && self->masked) && !shares_only_processor(self))
        buffer = new_buffer(self);
    if (!buffer)
        return false;
    const enum step_kind kind = paths_site_kind(frame->caller.pc);
    if (kind == STEP_STORE_SITE)
        return go_on(self, buffer,
                     add_store(buffer, frame) && paths_are_clear(&frame->caller, &buffer->next));
    buffer->next = (struct next_sites){{frame->caller.pc}, 1};
    buffer->loaded = frame->address;
    if (!go_on(self, buffer,
               kind == STEP_LOAD_SITE && buffer->loads++ < MAX_LOADS &&
                   can_read(frame->address, frame->size)))
        return false;
    single_begin(frame);
    return true;
}

static void exchange(struct buffered_store *store)
{
    uint8_t held[MAX_KNOWN_STORE];
    memcpy(held, (const void *)store->address, store->size);
    memcpy((void *)store->address, store->other, store->size);
    memcpy(store->other, held, store->size);
}

/* Stores may overlap, so they are taken back from the newest and made again from the oldest. */
static void set_hidden(struct buffer *buffer, bool hidden)
{
    for (unsigned i = 0; i < buffer->count; i++)
        exchange(&buffer->stores[hidden ? buffer->count - 1 - i : i]);
    buffer->is_hidden = hidden;
}

/* A store to the frame of a function that has since returned cannot be taken back, because the
 * runtime's own frames are there now. */
static bool reaches_below_stack(const struct buffer *buffer, uintptr_t sp)
{
    for (unsigned i = 0; i < buffer->count; i++)
        if (buffer->stores[i].address < sp - RED_ZONE &&
            buffer->stores[i].address + RUNTIME_STACK_BYTES > sp)
            return true;
    return false;
}

bool store_buffer_after_load(struct thread *self, const struct access_frame *frame,
                             struct step *step)
{
    struct buffer *buffer = find_buffer(self->index + 1);
    if (!buffer)
        return false;
    /* Whatever runs without the turn may have seen the stores already. */
    if (!is_expected(buffer, frame->caller.pc) || world->unscheduled.length || world->outsiders)
        return go_on(self, buffer, false);
    if (reaches_below_stack(buffer, frame->caller.sp))
        return go_on(self, buffer, false);
    step->object = buffer->loaded;
    set_hidden(buffer, true);
    schedule_point(self, step, ASPECT_AFTER);
    set_hidden(buffer, false);
    struct thread *waiter = list_entry(buffer->waiter);
    if (!waiter)
        return go_on(self, buffer, paths_are_clear(&frame->caller, &buffer->next));
    drain(buffer);
    schedule_run_first(self, waiter);
    return false;
}

/* A call may interrupt the other processors, as membarrier and a change of mappings do, or wait
 * until a thread has been off its processor. Programs use that as a fence, so every call drains the
 * buffers except those that are known to promise nothing of the kind. */
static bool may_drain_others(long number, const struct caller *caller)
{
    switch (number) {
    case SYS_futex:
    case SYS_sched_yield:
    case SYS_read:
    case SYS_write:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_clock_gettime:
    case SYS_gettimeofday:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_rt_sigprocmask:
    case SYS_set_robust_list:
    case SYS_rseq:
    case SYS_exit:
        return false;
    /* libc makes these for stacks and heaps, at moments that a program cannot count on. */
    case SYS_mmap:
    case SYS_mprotect:
    case SYS_madvise:
    case SYS_clone3:
        return !unwind_is_from_library(caller);
    default:
        return true;
    }
}

/* Each thread writes its own stores again, since it may be in another process. */
void store_buffer_before_call(struct thread *self, long number, const struct caller *caller)
{
    if (buffers->used == 0 || !may_drain_others(number, caller))
        return;
    while (buffers->used > 0) {
        struct buffer *buffer = &all[buffers->used - 1];
        struct thread *owner = list_entry(buffer->owner);
        if (!buffer->is_hidden || record_of(owner)->state == THREAD_ENDED) {
            drain(buffer);
        } else if (process_of(owner)->stopped || process_of(owner)->ended) {
            return;
        } else {
            buffer->waiter = self->index + 1;
            schedule_run_first(self, owner);
        }
    }
}
