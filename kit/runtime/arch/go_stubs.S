/* Entry stubs for Go code, and the other assembly of go_frames.h. Trampolines call the stubs as
 * they do those of stubs.S. */
#include "go_frames.h"
#include "macros.inc"

#define FRAME_G (14 * 8)
#define FRAME_SPILL (16 * 8)

.macro begin name
    function \name
    .cfi_undefined DWARF_RIP
.endm

/* Calls `hook` with a struct go_frame, on the first free stack of the pool. */
.macro call_with_go_frame hook
    pushfq
    push %rax
    push %rcx
    lea go_hook_stack_is_busy - 1(%rip), %rcx
1:  inc %rcx
    cmpb $0, (%rcx)
    jne 1b
    mov $1, %al
    xchg %al, (%rcx)
    test %al, %al
    jnz 1b
    lea go_hook_stack_is_busy - 1(%rip), %rax
    neg %rax
    add %rcx, %rax
    shl $GO_HOOK_STACK_SHIFT, %rax
    add go_hook_stacks(%rip), %rax
    xchg %rax, %rsp
    .irp register, %rcx, %rax, %r15, %r14, %r13, %r12, %r11, %r10, %r9, %r8, %rdi, %rsi, %rbp, %rbx, %rdx
    push \register
    .endr
    push (%rax)
    push 8(%rax)
    push 16(%rax)
    cld
    mov %rsp, %rdi
    call \hook
    mov FRAME_SPILL(%rsp), %rax
    pop 16(%rax)
    pop 8(%rax)
    pop (%rax)
    .irp register, %rdx, %rbx, %rbp, %rsi, %rdi, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15, %rax, %rcx
    pop \register
    .endr
    mov %rax, %rsp
    movb $0, (%rcx)
    pop %rcx
    pop %rax
    popfq
.endm

    .text

begin stub_go_syscall
    call_with_go_frame on_go_syscall
    ret $RED_ZONE
end stub_go_syscall

begin stub_go_native_return
    call_with_go_frame on_go_native_return
    ret $RED_ZONE
end stub_go_native_return

begin stub_go_hook
    call_with_go_frame on_go_hook
    mov 8(%rsp), %rdi
    ret $RED_ZONE + 8
end stub_go_hook

begin go_only_return
    ret
end go_only_return

begin go_enter_preempter
    lea -8(%rsp), %rsp
    jmp *go_preempter(%rip)
end go_enter_preempter

/* A function of Go's keeps no register but %rbp, and may put its arguments above its return
 * address. */
begin go_call
    .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15, %rdx
    push \register
    .endr
    mov FRAME_G(%rdi), %r14
    mov FRAME_SPILL(%rdi), %r8
    mov 5 * 8(%rdi), %rbp
    mov %rsp, -8(%r8)
    lea -64(%r8), %rsp
    mov (%rdx), %rax
    mov 8(%rdx), %rbx
    mov 16(%rdx), %rcx
    call *%rsi
    mov 56(%rsp), %rsp
    pop %rdx
    mov %rax, (%rdx)
    mov %rbx, 8(%rdx)
    mov %rcx, 16(%rdx)
    .irp register, %r15, %r14, %r13, %r12, %rbx, %rbp
    pop \register
    .endr
    ret
end go_call

/* For a debugger, the rules say that the caller's registers are the fields of a struct cursor, to
 * which the top of the stack points. Only across a signal's frame will gdb go on to another stack. */
begin call_from
    .cfi_signal_frame
    push %rdi
    .cfi_escape 0x0f, 6, 0x77, 0, 0x06, 0x23, 8, 0x06
    .cfi_escape 0x10, DWARF_RIP, 3, 0x77, 0, 0x06
    .cfi_escape 0x10, 6, 5, 0x77, 0, 0x06, 0x23, 16
    mov %rdx, %rdi
    call *%rsi
    .globl call_from_returns
    .hidden call_from_returns
call_from_returns:
    pop %rdi
    ret
end call_from

begin context_switch
    .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15
    push \register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, %r15, %r14, %r13, %r12, %rbx, %rbp
    pop \register
    .endr
    ret
end context_switch

begin context_start
    mov %r14, %rdi
    call *%r15
    ud2
end context_start

    .bss
    .irp name, go_hook_stacks, go_preempter, go_hook_stack_is_busy
    .globl \name
    .hidden \name
    .endr
    .p2align 3
go_hook_stacks:
    .skip 8
go_preempter:
    .skip 8
go_hook_stack_is_busy:
    .skip GO_HOOK_STACKS

    .section .note.GNU-stack, "", @progbits
