/* Entry stubs: trampolines call these, and these call the hooks of hooks.h.
 *
 * Trampolines have no unwind tables. Instead each stub's tables name the original instruction as
 * its caller, with the stack pointer that the target had there. kit/sites/arch/trampoline.c makes the
 * other half of each calling convention. */

#include "macros.inc"

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

.macro save_flags
    pushfq
    .cfi_adjust_cfa_offset 8
    cld
.endm

.macro restore_flags
    popfq
    .cfi_adjust_cfa_offset -8
.endm

/* `depth` is how far below the target's stack pointer the stub starts. */
.macro begin name, depth
    function \name
    .cfi_def_cfa %rsp, \depth
.endm

/* Makes %rbp the frame pointer and leaves `size` aligned bytes at the top of the stack. */
.macro open_frame size
    save %rbp
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    sub $\size, %rsp
    and $-16, %rsp
.endm

.macro close_frame
    mov %rbp, %rsp
    .cfi_def_cfa_register %rsp
    restore %rbp
.endm

/* Fills the struct caller at `offset` in the frame. Overwrites `pc`. */
.macro store_caller offset, pc, depth
    mov \pc, \offset(%rsp)
    lea \depth(%rbp), \pc
    mov \pc, \offset + 8(%rsp)
    mov (%rbp), \pc
    mov \pc, \offset + 16(%rsp)
.endm

.macro store_arguments offset, fourth
    .set slot, \offset
    .irp register, %rdi, %rsi, %rdx, \fourth, %r8, %r9
    mov \register, slot(%rsp)
    .set slot, slot + 8
    .endr
.endm

.macro load_arguments offset, fourth
    .set slot, \offset
    .irp register, %rdi, %rsi, %rdx, \fourth, %r8, %r9
    mov slot(%rsp), \register
    .set slot, slot + 8
    .endr
.endm

/* On entry the red zone has been skipped, and %rcx holds the address after the `syscall`. The
 * frame holds a struct syscall_frame and then a copy of the arguments. */
.macro call_with_syscall_frame hook
    .cfi_register DWARF_RIP, %rcx
    push %rcx
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset DWARF_RIP, 0
    save_flags
    open_frame 176
    mov %rax, (%rsp)
    store_arguments 8, %r10
    .set slot, 80
    .irp register, %rbx, %r12, %r13, %r14, %r15
    mov \register, slot(%rsp)
    .set slot, slot + 8
    .endr
    store_arguments 120, %r10
    store_caller 56, %rcx, RED_ZONE + 32
    mov %rsp, %rdi
    call \hook
.endm

.macro return_from_syscall_frame
    mov (%rsp), %rax
    close_frame
    restore_flags
    pop %r11
    .cfi_adjust_cfa_offset -8
    .cfi_register DWARF_RIP, %r11
    ret $RED_ZONE
.endm

    .text

/* Returns with %rcx zero if the call has been made. */
begin stub_syscall, RED_ZONE + 8
    call_with_syscall_frame on_syscall
    xor %ecx, %ecx
    load_arguments 120, %r10
    test %al, %al
    jnz 1f
    inc %ecx
    load_arguments 8, %r10
1:  return_from_syscall_frame
end stub_syscall

begin stub_native_return, RED_ZONE + 8
    call_with_syscall_frame on_native_return
    load_arguments 8, %r10
    return_from_syscall_frame
end stub_native_return

/* The trampoline has skipped the red zone, pushed %rdi and put the address in it. A struct
 * access_note lies 5 bytes after the return address. Unwinders look one byte before a return
 * address, so the tables give the instruction's second byte. */
begin stub_access, RED_ZONE + 16
    .cfi_undefined DWARF_RIP
    .cfi_rel_offset %rdi, 8
    save_flags
    .irp register, %rax, %rcx, %rdx, %rsi, %r8, %r9, %r10, %r11, %rbx, %r12, %r13, %r14, %r15
    save \register
    .endr
    mov 112(%rsp), %rsi
    movslq 5(%rsi), %rax
    lea 10(%rsi, %rax), %rax
    push %rax
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset DWARF_RIP, 0
    open_frame 64
    dec %rax
    store_caller 24, %rax, RED_ZONE + 144
    lea 16(%rbp), %rax
    mov %rax, 48(%rsp)
    mov %rdi, (%rsp)
    movslq 9(%rsi), %rax
    lea 13(%rsi, %rax), %rax
    movl $0, (%rax) /* the trampoline may have counted past zero */
    mov %rax, 8(%rsp)
    mov 13(%rsi), %eax
    mov %eax, 16(%rsp)
    mov %rsp, %rdi
    call on_access
    close_frame
    pop %rax
    .cfi_adjust_cfa_offset -8
    .cfi_undefined DWARF_RIP
    .irp register, %r15, %r14, %r13, %r12, %rbx, %r11, %r10, %r9, %r8, %rsi, %rdx, %rcx, %rax
    restore \register
    .endr
    restore_flags
    mov 8(%rsp), %rdi
    ret $RED_ZONE + 8
end stub_access

/* The trampoline has pushed the request's index and then the function's address plus one. At a
 * function's entry neither the red zone nor the flags hold anything. */
begin stub_function, 24
    .cfi_rel_offset DWARF_RIP, 8
    .irp register, %rax, %r10, %r11
    save \register
    .endr
    open_frame 128
    store_arguments 0, %rcx
    store_arguments 80, %rcx
    mov 56(%rbp), %rax
    store_caller 48, %rax, 64
    mov 48(%rbp), %edi
    mov %rsp, %rsi
    call on_function
    load_arguments 80, %rcx
    close_frame
    .irp register, %r11, %r10, %rax
    restore \register
    .endr
    ret $16
end stub_function

/* The trampoline has skipped the red zone, and pushed a struct reading_note and then the address of
 * the next instruction. perform_reading changes the saved registers. */
begin stub_reading, RED_ZONE + 24
    .cfi_rel_offset DWARF_RIP, 8
    save_flags
    .irp register, %r15, %r14, %r13, %r12, %r11, %r10, %r9, %r8, %rdi, %rsi, %rbp
    save \register
    .endr
    push %rsp
    .cfi_adjust_cfa_offset 8
    .irp register, %rbx, %rdx, %rcx, %rax
    save \register
    .endr
    mov %rsp, %rdi
    open_frame 0
    call perform_reading
    close_frame
    .cfi_rel_offset %rbp, 40
    .irp register, %rax, %rcx, %rdx, %rbx
    restore \register
    .endr
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    .irp register, %rbp, %rsi, %rdi, %r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15
    restore \register
    .endr
    restore_flags
    ret $RED_ZONE + 16
end stub_reading

    .section .note.GNU-stack, "", @progbits
