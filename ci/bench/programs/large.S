/* An executable with 8 MB of code: many small functions that load, store and branch. It starts a
 * thread, so that jostle has to find its preemption points. */
    .text
    .rept 62500
    .p2align 4
    .cfi_startproc
    .rept 5
    mov shared(%rip), %rax
    add 8(%rdi), %rax
    test %rax, %rax
    jz 1f
    mov %rax, 16(%rdi)
    incl (%rsi)
1:
    .endr
    ret
    .cfi_endproc
    .endr

worker:
    .cfi_startproc
    lock incq shared(%rip)
    ret
    .cfi_endproc

    .globl main
main:
    .cfi_startproc
    push %rax
    .cfi_adjust_cfa_offset 8
    mov %rsp, %rdi
    xor %esi, %esi
    lea worker(%rip), %rdx
    xor %ecx, %ecx
    call pthread_create@PLT
    mov (%rsp), %rdi
    xor %esi, %esi
    call pthread_join@PLT
    pop %rdx
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc

    .lcomm shared, 8
    .section .note.GNU-stack, "", @progbits
