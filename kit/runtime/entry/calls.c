#include "calls.h"

#include "debugger.h"
#include "helpers.h"
#include "own_file.h"
#include "runtime/arch/cpu.h"
#include "runtime/arch/thread_end.h"
#include "runtime/glibc/cancel.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/libc_functions.h"
#include "runtime/modules/modules.h"
#include "runtime/reuse/reuse.h"

#include <asm/prctl.h>
#include <sys/mman.h>

/* The child of a vfork has its parent's thread, which is in the runtime, and its own process id. */
static bool is_vfork_child(void)
{
    return this_thread && this_thread->inside &&
           KERNEL(SYS_getpid) != shared->processes[this_process].pid;
}

/* musl's posix_spawn gives its child a stack of 5 KB, which exec would overflow in the runtime. The
 * parent has the turn meanwhile, so there is one such child at a time. */
static struct {
    struct syscall_frame *frame;
    bool (*usual)(struct syscall_frame *frame);
    _Alignas(16) char stack[64 << 10];
} spawning;

static bool call_for_child(void)
{
    return spawning.usual(spawning.frame);
}

bool entry_syscall(struct syscall_frame *frame, bool (*usual)(struct syscall_frame *frame))
{
    if (own_file_redirect(frame))
        return true;
    if (frame->rax == SYS_arch_prctl && frame->args[0] == ARCH_SET_GS)
        run_abandon(
            "'%s' sets the %%gs register, which jostle needs in a static or musl program; link "
            "it dynamically with glibc",
            shared->processes[this_process].program);
    if (frame->rax == SYS_munmap &&
        frame->caller.sp - (uintptr_t)frame->args[0] < (size_t)frame->args[1]) {
        reuse_spoil();
        thread_end_unmaps((uintptr_t)frame->args[0], (size_t)frame->args[1]);
        frame->rax = 0;
        return true;
    }
    if (libc_kind == LIBC_MUSL && is_vfork_child()) {
        uintptr_t saved = 0;
        spawning.frame = frame;
        spawning.usual = usual;
        return on_other_stack(call_for_child, spawning.stack + sizeof spawning.stack, &saved,
                              &saved);
    }
    const int *outer = cancel_begin_call(&frame->caller);
    const bool is_made = usual(frame);
    if (is_made)
        cancel_end_call(outer);
    return is_made;
}

/* A run that is forked later has another id. That can be put right only where the wrappers tell
 * that no lock names the old one, so a libc without symbols learns its id after the fork. */
bool entry_shares_call(long number)
{
    return number == SYS_arch_prctl ||
           ((number == SYS_set_tid_address || number == SYS_set_robust_list) &&
            libc_find("__libc_start_main", NULL));
}

void entry_watch_mappings(const struct call *call, long result)
{
    const long *args = call->args;
    if (call->number == SYS_mmap && (args[2] & PROT_EXEC) &&
        (args[3] & (MAP_ANONYMOUS | MAP_TYPE)) == MAP_PRIVATE)
        debugger_announce(
            modules_mapped(call->self, (uintptr_t)result, (int)args[4], (uint64_t)args[5]));
    else if (call->number == SYS_mprotect && args[2] == PROT_READ) /* it has been relocated */
        helpers_connect(module_at((uintptr_t)args[0]));
    else if (call->number == SYS_munmap)
        modules_unmapping((uintptr_t)args[0], (size_t)args[1]);
}
