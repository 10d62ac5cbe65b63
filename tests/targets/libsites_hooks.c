/* The runtime's patcher, with hooks that record their frames and then spoil every register that a
 * function may. */
/* Build with: -mgeneral-regs-only kit/runtime/arch/patch.c kit/runtime/arch/stubs.S */
#include "sites_hooks.h"

#include "protocol/arch/kernel.h"

#include <execinfo.h>

struct recording recording;

static void leave_hook(void)
{
    if (recording.traces)
        backtrace(recording.trace, RECORDED_DEPTH);
    __asm__ volatile(".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
                     "xor %%\\register, %%\\register\n"
                     ".endr"
                     :
                     :
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
}

bool on_syscall(struct syscall_frame *frame)
{
    recording.syscall_count++;
    recording.syscall = *frame;
    if (!recording.native)
        frame->rax = KERNEL(frame->rax, frame->args[0]);
    leave_hook();
    return !recording.native;
}

void on_native_return(struct syscall_frame *frame)
{
    recording.native_count++;
    frame->rax++;
    leave_hook();
}

void on_access(const struct access_frame *frame)
{
    recording.accesses[recording.access_count++ % MAX_RECORDED] = *frame;
    frame->countdown->left = recording.skip;
    leave_hook();
}

void on_function(uint32_t request, const struct function_frame *frame)
{
    recording.function_count++;
    recording.request = request;
    recording.function = *frame;
    leave_hook();
}

/* No module that the tests patch has Go code, nor rdtsc or its kin. */
#define NEVER_CALLED __attribute__((alias("perform_reading")))
void stub_go_syscall(void) NEVER_CALLED;
void stub_go_native_return(void) NEVER_CALLED;
void stub_go_hook(void) NEVER_CALLED;

void perform_reading(void)
{
    __builtin_trap();
}
