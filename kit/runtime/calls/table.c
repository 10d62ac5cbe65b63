#include "table.h"

#include "clone.h"
#include "descriptor.h"
#include "guard.h"
#include "runtime/base/text.h"
#include "runtime/core/free.h"
#include "runtime/core/injection.h"
#include "runtime/core/turn.h"
#include "runtime/libc/sanitizer.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "runtime/reuse/reuse.h"
#include "runtime/reuse/warm.h"

#include <sys/mman.h>

enum { MAX_SYSCALL = 512, SYSCALL_EFFORT = 10 };

extern const struct syscall_entry __start_jostle_syscalls[];
extern const struct syscall_entry __stop_jostle_syscalls[];

static uint8_t positions[MAX_SYSCALL]; /* in the section, plus 1 */
static uintptr_t syscall_function;
static size_t syscall_function_size;

void syscalls_start(void)
{
    const size_t count = ((uintptr_t)__stop_jostle_syscalls - (uintptr_t)__start_jostle_syscalls) /
                         sizeof(struct syscall_entry);
    for (size_t i = 0; i < count; i++)
        if (__start_jostle_syscalls[i].name)
            positions[__start_jostle_syscalls[i].number] = (uint8_t)(i + 1);
    syscall_function = (uintptr_t)exports_find_in_libc("syscall", &syscall_function_size);
}

static const struct syscall_entry *entry_for(long number)
{
    static const struct syscall_entry unknown = {0};
    return number >= 0 && number < MAX_SYSCALL && positions[number]
               ? &__start_jostle_syscalls[positions[number] - 1]
               : &unknown;
}

long call_make(struct call *call)
{
    return runtime_call(call->self, call->number, call->args);
}

bool call_is_raw(const struct call *call)
{
    const uintptr_t pc = call->caller->pc;
    return pc - syscall_function < syscall_function_size || !module_is_plumbing(module_at(pc), pc);
}

void call_locate(struct call *call, uint32_t operation)
{
    call->step.operation = operation;
    if (call->step.site != SITE_NONE)
        return;
    call->step.site = unwind_site(call->caller);
    if (call->step.site == 0) { /* perhaps a library that the loader did not announce */
        modules_scan(call->self);
        call->step.site = unwind_site(call->caller);
    }
    call->self->call_in_libc = true;
}

static const char *path_of(const struct call *call, const struct syscall_entry *entry)
{
    if (!(entry->flags & (CALL_PATH | CALL_PATH_AT)))
        return NULL;
    const char *path = (const char *)call->args[entry->flags & CALL_PATH ? 0 : 1];
    return is_wild(path) ? NULL : path;
}

/* Returns the error that an injector wants, or 0. */
static int offer_call(struct call *call, const struct syscall_entry *entry)
{
    struct jostle_event event = {
        .kind = JOSTLE_CALL,
        .number = call->number,
        .args = call->args,
        .name = entry->name,
        .path = path_of(call, entry),
    };
    if (entry->flags & CALL_DESCRIPTOR)
        event.descriptor = descriptor_inspect(call->args[0]).type;
    call_locate(call, entry->operation);
    injection_offer(call->self, &event, &call->step, true);
    return event.error;
}

static long handle(struct call *call, const struct syscall_entry *entry, bool from_sanitizer)
{
    struct thread *self = call->self;
    if (!(entry->flags & CALL_SHAREABLE) && !from_sanitizer && !injection_shares(call->number))
        run_begin(self);
    shared->totals.effort += SYSCALL_EFFORT;
    const char *path = path_of(call, entry);
    if (entry->flags & CALL_DESCRIPTOR)
        call->step.object = (uint32_t)call->args[0];
    else if (path && world->begun)
        call->step.object = text_hash(0, text_base_name(path));
    const bool points = (entry->flags & CALL_POINTS) && !from_sanitizer &&
                        (world->begun || injection_wants(JOSTLE_POINT));
    if (points) {
        call_locate(call, entry->operation);
        schedule_call_point(self, &call->step, ASPECT_BEFORE);
    }
    const bool offered = entry->name && !from_sanitizer && injection_wants(JOSTLE_CALL);
    long result = offered ? -offer_call(call, entry) : 0;
    const bool seen = world->begun, creates_ipc = guard_will_create_ipc(call->number, call->args);
    if (result == 0 && !(is_free_mode() ? free_call(call, &result) : reuse_call(call, &result)))
        result = entry->handler ? entry->handler(call) : call_make(call);
    if (creates_ipc)
        guard_note_ipc(call->number, call->args, result);
    if (!seen && call->number != SYS_clone3) /* the run may have begun in the handler */
        reuse_spoil();
    if (points)
        schedule_call_point(self, &call->step, ASPECT_AFTER);
    return result;
}

static long make_directly(const struct syscall_frame *frame)
{
    const long *args = frame->args;
    return kernel_call(frame->rax, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* The loader's calls are no concern of the target's, but they show libraries coming and going: it
 * makes a new one's relocations read-only before it runs any of its constructors. */
static long loader_call(const struct syscall_frame *frame)
{
    reuse_spoil();
    const bool loading = frame->rax == SYS_mprotect && frame->args[2] == PROT_READ;
    struct thread *self = loading || frame->rax == SYS_munmap ? runtime_enter() : NULL;
    if (self) {
        if (loading)
            modules_scan(self);
        else
            modules_unmapping((uintptr_t)frame->args[0], (size_t)frame->args[1]);
        runtime_leave(self);
    }
    return make_directly(frame);
}

bool on_syscall(struct syscall_frame *frame)
{
    const struct syscall_entry *entry = entry_for(frame->rax);
    const struct module *module = module_at(frame->caller.pc);
    if (module && module->role == MODULE_LOADER && frame->rax != SYS_exit_group) {
        frame->rax = loader_call(frame);
        return true;
    }
    /* A sanitizer's interceptor reads the clock on the target's behalf. */
    const bool from_sanitizer =
        entry->operation != OP_CLOCK && patch_is_sanitizer(frame->caller.pc);
    if ((from_sanitizer && !(entry->flags & CALL_FROM_SANITIZER)) ||
        (sanitizer_is_reporting() && !clone_is_native(frame->rax))) {
        frame->rax = sanitizer_call(frame);
        return true;
    }
    guard_check(frame);
    struct thread *self = runtime_enter();
    if (!self) {
        reuse_spoil();
        if (clone_is_native(frame->rax))
            return false;
        if (!clone_guest_call(frame))
            frame->rax = make_directly(frame);
        return true;
    }
    long args[6] = {frame->args[0], frame->args[1], frame->args[2],
                    frame->args[3], frame->args[4], frame->args[5]};
    struct call call = {.self = self,
                        .number = frame->rax,
                        .args = args,
                        .caller = &frame->caller,
                        .step.site = SITE_NONE};
    const long result = handle(&call, entry, from_sanitizer);
    if (call.native)
        return false; /* on_native_return leaves the runtime */
    frame->rax = result;
    if (!call.released)
        runtime_leave(self);
    return true;
}

long call_as_libc(long number, long a, long b, long c, const struct caller *caller)
{
    struct syscall_frame frame = {number, {a, b, c}, *caller};
    on_syscall(&frame);
    if (!kernel_failed(frame.rax))
        return frame.rax;
    errno = (int)-frame.rax;
    return -1;
}
