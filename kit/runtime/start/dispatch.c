/* Where every system call of the target arrives. It goes through the guard, its preemption points
 * and the injectors to its handler, each as the call's row says. */
#include "clone.h"
#include "protocol/patch.h"
#include "runtime/arch/residue.h"
#include "runtime/base/text.h"
#include "runtime/calls/futex/futex.h"
#include "runtime/calls/guard/guard.h"
#include "runtime/calls/ids/ids.h"
#include "runtime/calls/io/descriptor.h"
#include "runtime/calls/io/held.h"
#include "runtime/calls/side_effects.h"
#include "runtime/calls/table.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"
#include "runtime/core/injection.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/store_buffer.h"
#include "runtime/core/turn.h"
#include "runtime/entry/calls.h"
#include "runtime/libc/sanitizer.h"
#include "runtime/modules/modules.h"
#include "runtime/probes/cycle.h"
#include "runtime/probes/generated.h"
#include "runtime/reuse/reuse.h"

#include <sys/mman.h>

/* What a system call costs: in steps, and in time without jostle. */
enum { SYSCALL_EFFORT = 10, SYSCALL_NANOSECONDS = 500 };

static const char *path_of(const struct call *call)
{
    const char *path =
        (const char *)argument_value(call->args, path_call(call->number)->paths[0].path, 0);
    return is_wild(path) ? NULL : path;
}

static uint32_t operation_of(const struct call *call)
{
    const struct syscall_row *row = call->row;
    return row->operation == OP_FILE_CHANGE && syscall_only_reads(call->number, call->args)
               ? OP_FILE_LOOK
               : row->operation;
}

/* Returns the error that an injector wants, or 0. */
static int offer_call(struct call *call)
{
    const struct syscall_row *row = call->row;
    struct jostle_event event = {
        .kind = JOSTLE_CALL,
        .number = call->number,
        .args = call->args,
        .name = row->name,
        .path = path_of(call),
        .shortage = row->shortage.kind ? &row->shortage : NULL,
    };
    if (row->descriptor)
        descriptor_describe(call, &event);
    if (row->describe)
        row->describe(call, &event);
    call_locate(call, operation_of(call));
    injection_offer(call->self, &event, &call->step, true);
    return event.error;
}

static long perform(struct call *call)
{
    const struct syscall_row *row = call->row;
    long result = 0;
    if (mode.schedules) {
        if (reuse_call(call, &result))
            return result;
    } else if (!(row->flags & CALL_IN_FREE_MODE)) {
        return row->free_handler ? row->free_handler(call) : call_make(call);
    }
    do {
        result = row->handler ? row->handler(call) : call_make(call);
        held_release(call->self);
    } while (result == CALL_RESTART && (row->flags & CALL_WAITS));
    side_effects_look(call);
    return result;
}

static long handle(struct call *call, bool from_sanitizer)
{
    struct thread *self = call->self;
    const struct syscall_row *row = call->row;
    if (!(row->flags & CALL_SHAREABLE) && !from_sanitizer && !injection_shares(call->number) &&
        !(modules_entered && entry_shares_call(call->number)))
        run_begin(self);
    held_release(self);
    store_buffer_before_call(self, call->number, call->caller);
    shared->totals.effort += SYSCALL_EFFORT;
    const char *path = path_of(call);
    if (row->descriptor)
        call->step.object = (uint32_t)argument_value(call->args, row->descriptor, 0);
    else if (path && run_has_begun() && (row->flags & CALL_POINTS))
        call->step.object = text_hash(0, text_base_name(path));
    const bool points = (row->flags & CALL_POINTS) && !from_sanitizer &&
                        (run_has_begun() || injection_wants(JOSTLE_POINT));
    if (points) {
        call_locate(call, operation_of(call));
        schedule_call_point(self, &call->step, ASPECT_BEFORE);
    }
    if (mode.schedules && run_has_begun() && !from_sanitizer && row->operation != OP_CLOCK) {
        clock_charge(self, SYSCALL_NANOSECONDS);
        schedule_unlogged_work(self);
    }
    const bool offered = row->name && !from_sanitizer && injection_wants(JOSTLE_CALL);
    long result = offered ? -offer_call(call) : 0;
    const bool seen = run_has_begun(), creates_ipc = row->gets_ipc && guard_will_create_ipc(call);
    if (result == 0) {
        struct guarded_call guarded;
        if (guard_before(&guarded, row, call->number, call->args, mode.schedules))
            guarded.result = perform(call);
        result = guard_after(&guarded);
    }
    if (modules_entered && !kernel_failed(result) && !call->released)
        entry_watch_mappings(call, result);
    if (creates_ipc)
        guard_note_ipc(call, result);
    if (!seen && call->row->operation != OP_FORK) /* the run may have begun in the handler */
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

/* For a call that has no preemption points and no handler. */
static long make_guarded(const struct syscall_frame *original,
                         long (*make)(const struct syscall_frame *frame))
{
    struct syscall_frame frame = *original;
    struct guarded_call guarded;
    if (guard_before(&guarded, syscall_row(frame.rax), frame.rax, frame.args, false))
        guarded.result = make(&frame);
    return guard_after(&guarded);
}

static long make_unscheduled(const struct syscall_frame *original)
{
    struct syscall_frame frame = *original;
    return clone_guest_call(&frame) ? frame.rax : make_directly(&frame);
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
    if (frame->rax == SYS_openat)
        guard_library((const char *)frame->args[1]);
    return make_guarded(frame, make_directly);
}

static bool dispatch(struct syscall_frame *frame)
{
    const struct syscall_row *row = syscall_row(frame->rax);
    const struct module *module = module_at(frame->caller.pc);
    if (module && module->role == MODULE_LOADER && frame->rax != SYS_exit_group) {
        frame->rax = loader_call(frame);
        return true;
    }
    /* A sanitizer's interceptor reads the clock on the target's behalf. */
    const bool from_sanitizer = row->operation != OP_CLOCK && patch_is_sanitizer(frame->caller.pc);
    if ((from_sanitizer && !(row->flags & CALL_FROM_SANITIZER)) ||
        (sanitizer_is_reporting() && !clone_is_native(frame->rax))) {
        frame->rax = make_guarded(frame, sanitizer_call);
        return true;
    }
    struct thread *self = runtime_enter();
    if (!self) {
        /* An injector may ask the kernel a question. */
        if (!this_thread || row->undo != UNDO_NOTHING || row->can_undo ||
            clone_is_native(frame->rax))
            reuse_spoil();
        if (shared && frame->rax == SYS_futex)
            futex_note_unseen_call(frame->args);
        if (clone_is_native(frame->rax))
            return false;
        frame->rax = make_guarded(frame, make_unscheduled);
        return true;
    }
    long args[6] = {frame->args[0], frame->args[1], frame->args[2],
                    frame->args[3], frame->args[4], frame->args[5]};
    struct call call = {.self = self,
                        .row = row,
                        .number = frame->rax,
                        .args = args,
                        .caller = &frame->caller,
                        .step.site = SITE_NONE};
    if (shared->plan.finds_generated_code)
        generated_watch_call(self, call.number, row->operation);
    const bool seeks_cycle = schedule_seeks_cycle();
    if (seeks_cycle)
        cycle_look(self, &frame->caller, frame->kept, COUNT_OF(frame->kept));
    struct thread_record *record = record_of(self);
    record->in_own_work = true;
    const long result = handle(&call, from_sanitizer);
    record->in_own_work = false;
    generated_after_call(self, call.caller, call.number, args, result);
    if (seeks_cycle && !call.native && !call.released)
        cycle_note_call(call.number, row->operation, result);
    if (call.native)
        return false; /* on_native_return leaves the runtime */
    frame->rax = result;
    if (!call.released)
        runtime_leave(self);
    return true;
}

static bool dispatch_with_ids(struct syscall_frame *frame)
{
    /* A sanitizer keeps to the real ids, as the runtime does. */
    return mode.schedules && !patch_is_sanitizer(frame->caller.pc) ? ids_translate(frame, dispatch)
                                                                   : dispatch(frame);
}

bool on_syscall(struct syscall_frame *frame)
{
    residue_note(frame->caller.sp - RED_ZONE);
    /* Other threads may run both before the call takes effect and after. */
    const bool may_unmap = frame->rax != SYS_futex;
    if (may_unmap)
        readable_forget();
    const bool is_done =
        modules_entered ? entry_syscall(frame, dispatch_with_ids) : dispatch_with_ids(frame);
    if (may_unmap)
        readable_forget();
    return is_done;
}
