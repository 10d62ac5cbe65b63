/* Kernel threads that are kept from run to run. Each sleeps, with no stack, on the gate of the
 * thread record whose index it last had, so the hand-over that first gives that thread the turn is
 * also what starts it. */
#include "reuse.h"
#include "runtime/calls/clone.h"
#include "runtime/core/turn.h"
#include "runtime/modules/modules.h"
#include "store.h"

#include <asm/prctl.h>
#include <linux/futex.h>
#include <linux/sched.h>

enum { DISMISSED = 1 };

__attribute__((visibility("hidden"), noreturn)) void pool_begin(struct kept_thread *kept);
__attribute__((visibility("hidden"), noreturn)) void
pool_sleep(struct kept_thread *kept, uint32_t *own_gate, uint32_t *next_gate);

/* Once the next gate is open the old stack may be reused, so nothing here touches it. */
__asm__(".pushsection .text\n"
        ".globl pool_sleep\n"
        ".hidden pool_sleep\n"
        "pool_sleep:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined rip\n"
        "    mov %rdi, %rbx\n"
        "    mov %rsi, %r12\n"
        "    mov %rdx, %rdi\n"
        "    movl $0, (%rdi)\n"
        "    mov $1, %esi\n" /* FUTEX_WAKE */
        "1:  mov $1, %edx\n"
        "    xor %r10d, %r10d\n"
        "    mov $202, %eax\n" /* SYS_futex */
        "    syscall\n"
        "    mov %r12, %rdi\n"
        "    xor %esi, %esi\n"  /* FUTEX_WAIT */
        "    cmpq $1, (%rbx)\n" /* DISMISSED */
        "    jb 1b\n"
        "    je 2f\n"
        "    cmpl $0, (%r12)\n"
        "    jne 1b\n"
        "    mov (%rbx), %rsp\n"
        "    xor %ebp, %ebp\n"
        "    mov %rbx, %rdi\n"
        "    call pool_begin\n"
        "2:  mov $1, %esi\n" /* pass on a wakeup that was meant for the gate's new thread */
        "    mov $202, %eax\n"
        "    syscall\n"
        "    xor %edi, %edi\n"
        "    mov $60, %eax\n" /* SYS_exit */
        "    syscall\n"
        "    .cfi_endproc\n"
        ".popsection");

static __attribute__((noinline)) void take_first_turn(void)
{
    struct thread *self = this_thread;
    clone_first_turn(self);
    runtime_leave(self);
}

void pool_begin(struct kept_thread *kept)
{
    KERNEL(SYS_arch_prctl, ARCH_SET_FS, kept->storage);
    float_control_load(&kept->float_control);
    take_first_turn();
    kept->function(kept->argument);
    __builtin_trap(); /* glibc's start function ends with a system call */
}

void pool_dismiss(void)
{
    for (size_t i = 0; i < store->thread_count; i++) {
        struct kept_thread *kept = &store->threads[i];
        if (kept->tid && !kept->stack) {
            __atomic_store_n(&kept->stack, DISMISSED, __ATOMIC_SEQ_CST);
            KERNEL(SYS_futex, &shared->threads[i].gate, FUTEX_WAKE, INT_MAX);
        }
    }
}

long reuse_adopt(const struct call *call, const struct thread *child)
{
    if (!store_is_live())
        return 0;
    /* glibc's clone3 has the start function in the third argument register, and in the fifth the
     * thread's descriptor, which is also its thread pointer. */
    const struct clone_args *request = (const struct clone_args *)call->args[0];
    const struct module *module = module_at((uintptr_t)call->args[2]);
    if (child->process != 0 || call->number != SYS_clone3 ||
        (uint64_t)call->args[4] != request->tls || !module || module->role != MODULE_LIBRARY ||
        child->index >= MAX_KEPT_THREADS) {
        reuse_spoil();
        return 0;
    }
    const uintptr_t top = request->stack + request->stack_size;
    if (child->index == 1 && store->stacks_used == 0 && !store->first_stack.end)
        store->first_stack = (struct range){request->stack, (request->tls | (PAGE_BYTES - 1)) + 1};
    struct kept_thread *kept = &store->threads[child->index];
    if (!kept->tid)
        return 0;
    kept->storage = request->tls;
    kept->function = (void (*)(void *))call->args[2];
    kept->argument = (void *)call->args[4];
    float_control_save(&kept->float_control);
    *(int *)request->parent_tid = kept->tid;
    __atomic_store_n(&kept->stack, top & ~(uintptr_t)15, __ATOMIC_RELEASE);
    return kept->tid;
}

void reuse_exit_thread(const struct thread *self, uint32_t *gate, long status)
{
    if (store_is_live() && gate && !world->any_robust) {
        struct kept_thread *kept = &store->threads[self->index];
        const bool is_new = !kept->tid;
        kept->stack = 0;
        kept->tid = record_of(self)->tid;
        store->thread_count =
            self->index < store->thread_count ? store->thread_count : self->index + 1;
        if (is_new) /* its descriptor will be another thread's when it ends */
            KERNEL(SYS_set_tid_address, NULL);
        record_of(self)->gate = 1;
        pool_sleep(kept, &record_of(self)->gate, gate);
    }
    reuse_spoil();
    /* The kernel clears and wakes this word when it is done with the thread: so the turn passes
     * only when the thread's stack is free and its robust mutexes are marked. */
    KERNEL(SYS_set_tid_address, gate);
    for (;;)
        KERNEL(SYS_exit, status);
}
