#include "clone.h"

#include "loading.h"
#include "runtime/arch/thread_end.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/base/renewed.h"
#include "runtime/calls/exec.h"
#include "runtime/calls/ids/ids.h"
#include "runtime/calls/io/timer_descriptors.h"
#include "runtime/calls/machine.h"
#include "runtime/calls/table.h"
#include "runtime/core/begin.h"
#include "runtime/core/choice.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/free.h"
#include "runtime/core/injection.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/signals.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "runtime/glibc/kind.h"
#include "runtime/glibc/storage.h"
#include "runtime/libc/heap.h"
#include "runtime/libc/sync.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "runtime/reuse/reuse.h"
#include "runtime/snapshot/snapshot.h"
#include "separate.h"
#include "vfork.h"

#include <linux/sched.h>

enum {
    /* A run that has started this many threads may be starting them until some time has passed.
     * Each further one moves the clock by less than its start and end take on any machine. */
    UNHURRIED_THREADS = 1000,
    THREAD_NANOSECONDS = 10 * MICROSECOND
};

enum birth_kind {
    BIRTH_NONE,
    BIRTH_THREAD,
    BIRTH_FORK,
    BIRTH_VFORK,
    BIRTH_BARE_THREAD, /* made without libc, and so using its creator's thread-local storage */
    BIRTH_SHARER,      /* the same, but a process; it runs beside its creator in the same memory */
    BIRTH_OUTSIDER,    /* any other process that shares its creator's memory or suspends it; runs
                          freely */
    BIRTH_UNSEEN       /* such as a sanitizer's symbolizer, which is no part of the target */
};

/* What the thread is creating, kept across the instruction. A new thread finds it zeroed, and any
 * other child finds its parent's. */
static __thread struct {
    enum birth_kind kind;
    struct thread *child;
    char *storage; /* the runtime's, of a new thread */
    struct step step;
    bool execed;
    bool shares_memory;   /* an outsider does, with a creator that goes on */
    uint32_t child_knows; /* futex: a child with the same storage has read `child` */
} birth;

/* Where the runtime's storage is separate, a new thread inherits the register that leads to the
 * runtime's storage. So its creator takes on that storage for the instruction, and finds the way
 * back here. */
static __thread char *creators_storage;

struct clone_request {
    uint64_t flags;
    int *child_tid;
    char *storage;
    int *parent_tid;
};

bool clone_is_native(long number)
{
    return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

static struct clone_request read_request(const struct call *call)
{
    const long *args = call->args;
    if (call->number == SYS_clone)
        return (struct clone_request){(uint64_t)args[0], (int *)args[3], (char *)args[4],
                                      (int *)args[2]};
    if (call->number == SYS_clone3) {
        const struct clone_args *clone = (const struct clone_args *)args[0];
        return (struct clone_request){clone->flags, (int *)clone->child_tid, (char *)clone->tls,
                                      (int *)clone->parent_tid};
    }
    return (struct clone_request){.flags = call->number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0};
}

/* `has_storage`: the runtime can keep its variables in the storage that the child is given. */
static enum birth_kind classify(uint64_t flags, bool has_storage)
{
    if ((flags & CLONE_THREAD) && (has_storage || modules_entered))
        return BIRTH_THREAD;
    if (flags & CLONE_THREAD)
        return mode.schedules && !(flags & CLONE_VFORK) ? BIRTH_BARE_THREAD : BIRTH_UNSEEN;
    if (!(flags & CLONE_VM))
        return flags & (CLONE_VFORK | CLONE_NEWPID) ? BIRTH_OUTSIDER : BIRTH_FORK;
    if (flags & CLONE_VFORK)
        return BIRTH_VFORK;
    /* Only the kernel could wake those who wait for a process's id to be cleared. */
    return mode.schedules && !has_storage && !(flags & (CLONE_NEWPID | CLONE_CHILD_CLEARTID))
               ? BIRTH_SHARER
               : BIRTH_OUTSIDER;
}

static bool is_thread(enum birth_kind kind)
{
    return kind == BIRTH_THREAD || kind == BIRTH_BARE_THREAD;
}

static bool uses_creators_storage(enum birth_kind kind)
{
    return kind == BIRTH_BARE_THREAD || kind == BIRTH_SHARER;
}

/* Only libc itself can call its clone3. */
static bool has_foreign_storage(const struct call *call, const struct clone_request *request)
{
    return !modules_entered && (request->flags & CLONE_SETTLS) &&
           (call->number != SYS_clone3 || call_is_raw(call)) &&
           !storage_is_glibcs(request->storage);
}

/* libc keeps the id that the kernel stores in a thread's descriptor to itself. */
static bool shows_real_id(const struct clone_request *request, enum birth_kind kind)
{
    enum { DESCRIPTOR_BYTES = 4096 };
    if (kind != BIRTH_THREAD && kind != BIRTH_FORK && kind != BIRTH_VFORK)
        return true;
    if (!(request->flags & (CLONE_PARENT_SETTID | CLONE_CHILD_SETTID)))
        return false;
    const char *descriptor = kind == BIRTH_THREAD ? request->storage
                             : modules_entered    ? thread_pointer_of_target()
                                                  : __builtin_thread_pointer();
    /* musl has the kernel clear another word than the one that holds the id. */
    const int *id = modules_entered && !(request->flags & CLONE_CHILD_SETTID) ? request->parent_tid
                                                                              : request->child_tid;
    return (uintptr_t)id - (uintptr_t)descriptor >= DESCRIPTOR_BYTES;
}

/* Says where in a thread's descriptor libc keeps its start routine, or is NULL. */
static const uint32_t *start_routine_field(void)
{
    static const uint32_t *field;
    if (!field && !modules_entered)
        field = exports_find_in_libc("_thread_db_pthread_start_routine", NULL);
    return field;
}

void clone_prepare(void)
{
    start_routine_field();
    heap_prepare();
}

/* Threads that run the same function are alike, wherever they were created. */
static site_key start_site(const struct clone_request *request, site_key creation)
{
    const uint32_t *field = start_routine_field();
    const uintptr_t start =
        field ? *(const uintptr_t *)(request->storage + field[2]) : sync_take_start_routine();
    const struct module *module = module_at(start);
    return module && !module_is_plumbing(module, start) ? module_site(module, start) : creation;
}

/* Where another thread, with this thread pointer, has one of this thread's variables. */
static void *variable_in(char *storage, const void *variable)
{
    return storage + ((const char *)variable - (const char *)__builtin_thread_pointer());
}

static void share_with_child(const struct thread *self, const struct thread *child, uint64_t flags)
{
    struct process *own = process_of(self), *other = process_of(child);
    own->shares_memory = other->shares_memory = true;
    other->memory = own->memory;
    if (flags & CLONE_SIGHAND)
        other->handlers = own->handlers;
    if (flags & CLONE_FILES)
        other->descriptors = own->descriptors;
    struct process_record *first = &shared->processes[self->process],
                          *second = &shared->processes[child->process];
    first->shared_start = second->shared_start = 0;
    first->shared_end = second->shared_end = UINT64_MAX;
}

static struct thread *conceive(struct thread *self, const struct clone_request *request,
                               enum birth_kind kind)
{
    visits_make_room_for_thread();
    struct thread *child =
        thread_new(self, is_thread(kind) ? self->process : process_new(self->process));
    if (!is_thread(kind))
        process_of(child)->parent_thread = self->index;
    child->masked = true;
    child->mask = self->mask;
    if (kind == BIRTH_SHARER)
        share_with_child(self, child, request->flags);
    if (uses_creators_storage(kind))
        child->shares_storage = self->shares_storage = true;
    child->spawned = kind == BIRTH_VFORK;
    child->clear_tid = request->flags & CLONE_CHILD_CLEARTID ? request->child_tid : NULL;
    struct thread_record *record = record_of(child);
    record->site = site_with_aspect(kind == BIRTH_THREAD ? start_site(request, birth.step.site)
                                                         : birth.step.site,
                                    ASPECT_WOKEN);
    record->operation = OP_THREAD_START;
    record->object = record->id;
    if (kind == BIRTH_THREAD) {
        birth.storage = modules_entered ? storage_make(child->index) : request->storage;
        if (!birth.storage)
            run_abandon("there is no memory for another thread; check `ulimit -a`");
        *(struct thread **)variable_in(birth.storage, &this_thread) = child;
        child->handle = (uintptr_t)request->storage;
    }
    return child;
}

/* The parent of a vfork has resumed, so its child has either called exec or died. */
static void await_spawn(struct thread *self, struct thread *child)
{
    const uint32_t process = child->process;
    runtime_mask(self);
    exec_release_environment();
    if (birth.execed && !shared->processes[process].controlled) {
        lifetime_lose_process(process);
    } else {
        while (__atomic_load_n(&child->execing, __ATOMIC_ACQUIRE) && !lifetime_has_died(process))
            futex_sleep(&child->execing, 1, MILLISECOND);
        if (!birth.execed || child->execing) {
            lifetime_reap_process(self, process);
            return;
        }
        schedule_ready(child);
    }
    wait_look(self, CHANNEL_ALL); /* exec has closed descriptors */
}

static void finish_birth(struct thread *self, long result)
{
    const enum birth_kind kind = birth.kind;
    struct thread *child = birth.child;
    struct step step = birth.step;
    while (uses_creators_storage(kind) && result > 0 &&
           !__atomic_load_n(&birth.child_knows, __ATOMIC_ACQUIRE))
        futex_sleep(&birth.child_knows, 0, 0);
    birth.kind = BIRTH_NONE;
    if (result < 0) {
        thread_retire(child);
        process_of(child)->ended |= !is_thread(kind);
    } else {
        record_of(child)->tid = (int32_t)result;
        if (!is_thread(kind))
            shared->processes[child->process].pid = (int32_t)result;
        if (kind == BIRTH_FORK || kind == BIRTH_SHARER)
            timer_descriptors_forked(child->process);
        step.object = record_of(child)->id;
        child->woken_by = self->last_step;
        if (kind == BIRTH_VFORK)
            await_spawn(self, child);
        else
            schedule_ready(child);
    }
    schedule_call_point(self, &step, ASPECT_AFTER);
}

static void note_outsider(long pid)
{
    struct thread *self = runtime_enter();
    if (!self)
        return;
    birth.kind = BIRTH_NONE;
    if (pid > 0) {
        const uint32_t process = process_new(self->process);
        shared->processes[process].pid = (int32_t)pid;
        lifetime_lose_process(process);
        if (birth.shares_memory)
            shared->processes[process].free_threads = FREE_THREADS_PEER;
    }
    runtime_leave(self);
}

/* libc then tries clone. The attempt must leave no mark, or a schedule would not carry over. */
static bool lacks_clone3(void)
{
    static long answer;
    if (!answer)
        answer = KERNEL(SYS_clone3, NULL, 0);
    return answer == -ENOSYS;
}

static RUN_STATE(uint32_t, threads_started);

static long clone_call(struct call *call)
{
    struct thread *self = call->self;
    if (call->number == SYS_clone3 && lacks_clone3())
        return -ENOSYS;
    if (call->number == SYS_clone3 && is_wild((const void *)call->args[0]))
        return call_make(call);
    const struct clone_request request = read_request(call);
    const bool is_foreign = has_foreign_storage(call, &request);
    const enum birth_kind kind = patch_is_sanitizer(call->caller->pc)
                                     ? BIRTH_UNSEEN
                                     : classify(request.flags, (request.flags & CLONE_SETTLS) &&
                                                                   !is_foreign && !modules_entered);
    long answer = 0;
    const bool runs_freely = kind == BIRTH_OUTSIDER || kind == BIRTH_UNSEEN;
    if (!runs_freely && loading_takes_clone(self, kind == BIRTH_FORK, &answer))
        return answer;
    call->native = true;
    if (!patch_is_sanitizer(call->caller->pc) && shows_real_id(&request, kind))
        ids_give_up("calls clone itself", "");
    if (is_foreign)
        separate_storage(self);
    if (runs_freely) {
        if (kind == BIRTH_OUTSIDER) {
            run_begin(self);
            birth.kind = kind;
            birth.shares_memory = request.flags & CLONE_VM;
        }
        reuse_spoil();
        self->shares_storage = self->has_free_sharer = true;
        runtime_leave(self);
        return 0;
    }
    if (is_thread(kind) || kind == BIRTH_SHARER)
        run_become_concurrent(self);
    run_begin(self);
    call_locate(call, is_thread(kind) ? OP_THREAD_CREATE : OP_FORK);
    if (kind == BIRTH_THREAD)
        heap_choose(self, call->step.site);
    schedule_call_point(self, &call->step, ASPECT_BEFORE);
    if (kind == BIRTH_VFORK) { /* its child must start with the target's own signal mask */
        runtime_leave(self);
        runtime_enter();
    } else {
        runtime_mask(self);
    }
    if (kind == BIRTH_THREAD && ++*threads_started > UNHURRIED_THREADS &&
        edition_has(SINCE_REAL_TRANSFERS))
        clock_advance(self, THREAD_NANOSECONDS);
    birth.kind = kind;
    birth.step = call->step;
    birth.execed = false;
    birth.child_knows = 0;
    birth.child = conceive(self, &request, kind);
    const long kept = reuse_adopt(call, birth.child);
    if (kept) {
        call->native = false;
        finish_birth(self, kept);
    } else if ((modules_entered || storage_is_separate) && kind == BIRTH_THREAD) {
        *(void **)variable_in(birth.storage, &creators_storage) = __builtin_thread_pointer();
        thread_pointer_set_own(birth.storage);
    }
    return kept;
}

bool clone_guest_call(struct syscall_frame *frame)
{
    if (birth.kind != BIRTH_VFORK)
        return false;
    shared->processes[birth.child->process].pid = (int32_t)KERNEL(SYS_getpid);
    if (frame->rax == SYS_ptrace)
        machine_refuse_tracing(frame->args[0]);
    if (frame->rax == SYS_rt_sigaction) {
        frame->rax = signals_set_action(birth.child, frame->args);
        return true;
    }
    if (frame->rax != SYS_execve && frame->rax != SYS_execveat)
        return vfork_make_waiting_call(birth.child, frame);
    birth.execed = true;
    frame->rax = exec_perform(birth.child, frame->rax, frame->args);
    birth.execed = false;
    return true;
}

/* Not inlined, so that it reads the thread pointer anew. */
static __attribute__((noinline)) void finish_native_call(struct syscall_frame *frame)
{
    if (frame->rax != 0 && birth.kind == BIRTH_VFORK)
        vfork_resume();
    struct thread *self = this_thread;
    if (!self)
        return;
    if (frame->rax != 0) {
        if (birth.kind == BIRTH_OUTSIDER) {
            note_outsider(frame->rax);
        } else if (birth.kind != BIRTH_NONE) {
            const bool is_process = !is_thread(birth.kind);
            finish_birth(self, frame->rax);
            if (is_process)
                frame->rax = id_to_virtual((int32_t)frame->rax);
            runtime_leave(self);
        }
        return;
    }
    if (birth.kind == BIRTH_FORK) {
        this_thread = self = birth.child;
        this_process = self->process;
        if (modules_entered)
            storage_forked(self->index);
        birth.kind = BIRTH_NONE;
    } else if (uses_creators_storage(birth.kind)) {
        self = birth.child;
        futex_raise(&birth.child_knows);
    } else if (birth.kind == BIRTH_VFORK || self->shares_storage) {
        return;
    } else if (self->last_step != 0 || self->index == 0) {
        this_thread = NULL; /* forked by a call that passed straight through */
        return;
    }
    lifetime_first_turn(self);
    runtime_leave(self);
}

void on_native_return(struct syscall_frame *frame)
{
    char *own = frame->rax != 0 ? creators_storage : NULL;
    if (own) {
        creators_storage = NULL;
        thread_pointer_set_own(own);
    }
    finish_native_call(frame);
}

static long exit_call(struct call *call)
{
    call->step.object = record_of(call->self)->id;
    call_locate(call, OP_THREAD_EXIT);
    schedule_call_point(call->self, &call->step, ASPECT_BEFORE);
    lifetime_exit_thread(call->self, &call->step, call->args[0]);
}

static __attribute__((noreturn)) long exit_group_call(struct call *call)
{
    struct thread *self = call->self;
    const bool from_sanitizer = patch_is_sanitizer(call->caller->pc);
    run_begin(self);
    call_locate(call, OP_PROCESS_EXIT);
    if (!from_sanitizer)
        schedule_call_point(self, &call->step, ASPECT_BEFORE);
    if (call->args[0] & 0xff)
        run_exiting(self);
    else if (run_is_resumed())
        rewind_finish(self);
    else
        reuse_finish(self);
    lifetime_end_process(self);
    for (;;)
        KERNEL(SYS_exit_group, call->args[0]);
}

static long set_tid_address_call(struct call *call)
{
    call->self->clear_tid = (int *)call->args[0];
    libc_note_tid_address(call->self->clear_tid);
    return call_make(call);
}

static long free_exit_call(struct call *call)
{
    thread_retire(call->self);
    free_unlock();
    thread_end(call->args[0]);
}

static bool is_not_main(const struct call *call)
{
    return call->self->index != 0;
}

static void describe_clone(const struct call *call, struct jostle_event *event)
{
    static const struct jostle_shortage no_thread = {"pthread_create", "EAGAIN", EAGAIN};
    if ((call->number != SYS_clone3 || !is_wild((const void *)call->args[0])) &&
        (read_request(call).flags & CLONE_THREAD))
        event->shortage = &no_thread;
}

#define CLONES(name, flags, ...)                                                           \
    SYSCALL(name, clone_call, OP_FORK, CALL_IN_FREE_MODE | (flags), FAILS("fork", EAGAIN), \
            .describe = describe_clone, __VA_ARGS__)

SYSCALLS(clone_calls) = {
    CLONES(clone, CALL_SHAREABLE | CALL_FROM_SANITIZER, UNDO(NOTHING)),
    CLONES(clone3, CALL_SHAREABLE, UNDO(NOTHING)), /* reuse_adopt sees to it */
    CLONES(fork, CALL_FROM_SANITIZER),
    CLONES(vfork, 0),
    SYSCALL(exit, exit_call, OP_THREAD_EXIT, 0, .free_handler = free_exit_call, UNDO(NOTHING),
            .can_undo = is_not_main),
    SYSCALL(exit_group, exit_group_call, OP_PROCESS_EXIT, CALL_FROM_SANITIZER | CALL_IN_FREE_MODE,
            UNDO(NOTHING)),
    SYSCALL(set_tid_address, set_tid_address_call, OP_NONE, 0),
};
