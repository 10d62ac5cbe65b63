/* Machine code in the shapes that are hard to patch. Each function takes a pointer and a number. */

__asm__(".macro function name\n"
        ".globl \\name; .type \\name, @function; .p2align 4; \\name: .cfi_startproc\n"
        ".endm\n"
        ".macro done name\n"
        ".cfi_endproc; .size \\name, . - \\name\n"
        ".endm\n"
        ".text\n"

        /* The carry flag, the red zone, a vector register and every scratch register are live. */
        "function keeps_state\n"
        "    mov %rsi, -8(%rsp); mov %rsi, -128(%rsp); movq %rsi, %xmm3\n"
        "    .irp register, rcx, rdx, r8, r9, r10, r11; mov %rsi, %\\register; .endr\n"
        "    stc; mov (%rdi), %rax; adc $0, %rax\n"
        "    .irp register, rcx, rdx, rsi, r8, r9, r10, r11; add %\\register, %rax; .endr\n"
        "    add -8(%rsp), %rax; add -128(%rsp), %rax; movq %xmm3, %rcx; add %rcx, %rax\n"
        "    add 8(%rdi), %rax; ret\n"
        "done keeps_state\n"

        "function adjacent_stores\n"
        "    mov %esi, (%rdi); mov %sil, 5(%rdi); mov %rsi, -8(%rdi, %rsi, 8); ret\n"
        "done adjacent_stores\n"

        "function increment\n"
        "    incq (%rdi); ret\n"
        "done increment\n"

        "function fetch_and_add\n"
        "    mov %rsi, %rax; lock xadd %rax, (%rdi); ret\n"
        "done fetch_and_add\n"

        /* A two-byte load between two jump targets, with no padding to hop to. */
        "function between_targets\n"
        "    xor %eax, %eax; movabs $0x1122334455667788, %rdx\n"
        "    cmp $1, %esi; je 1f; ja 2f; dec %rdx\n"
        "1:  mov (%rdi), %eax\n"
        "2:  add %rdx, %rax; ret; .p2align 4, 0xc3\n"
        "done between_targets\n"

        "function skips_lock\n"
        "    mov (%rdi), %eax; test %esi, %esi; je 1f; lock\n"
        "1:  incl (%rdi); add (%rdi), %eax; ret\n"
        "done skips_lock\n"

        /* Only the table says that the second and third additions are targets. */
        "function falls_through_cases\n"
        "    xor %eax, %eax; lea 4f(%rip), %rdx; movslq (%rdx, %rsi, 4), %rcx\n"
        "    add %rdx, %rcx; jmp *%rcx\n"
        "1:  add (%rdi), %eax\n"
        "2:  add (%rdi), %eax\n"
        "3:  add (%rdi), %eax; ret\n"
        "done falls_through_cases\n"
        ".section .rodata; .p2align 2\n"
        "4:  .long 1b - 4b, 2b - 4b, 3b - 4b\n"
        ".text\n"

        "function return_address\n"
        "    mov (%rsp), %rax; ret\n"
        "done return_address\n"

        /* The call must move with the load. Gives its return address as an offset. */
        "function load_then_call\n"
        "5:  mov (%rdi), %eax; call *%rsi; lea 5b(%rip), %rdx; sub %rdx, %rax; ret\n"
        "done load_then_call\n"

        "function sum_of\n"
        "    xor %eax, %eax\n"
        "1:  add (%rdi), %rax; dec %rsi; jnz 1b; ret\n"
        "done sum_of\n"

        "function private_only\n"
        "    mov %rsi, -8(%rsp); mov -8(%rsp), %rax; add 4b(%rip), %eax; xor %fs:0, %rsi; ret\n"
        "done private_only\n"

        /* It looks like a store, a system call and pause. */
        ".globl table_in_text; table_in_text:\n"
        "    .byte 0x48, 0x89, 0x07, 0xb8, 39, 0, 0, 0, 0x0f, 0x05, 0xf3, 0x90, 0x48, 0x89, 0x07\n"

        /* The bytes of a system call, inside an immediate. */
        "function constant\n"
        "    movabs $0x050f00000027b890, %rax; ret\n"
        "done constant\n"

        /* As in glibc's clone, the unwind entry ends before the system call. */
        "function call_past_frame\n"
        "    mov %esi, %eax; .cfi_endproc; syscall; ret\n"

        "function call_keeping_state\n"
        "    mov %rsi, -8(%rsp); mov %rsi, %r10; mov %esi, %eax; stc; syscall\n"
        "    adc -8(%rsp), %rax; add %r10, %rax; ret\n"
        "done call_keeping_state\n"

        "function signal_return\n"
        "    mov $15, %rax; syscall\n"
        "done signal_return\n"

        "function only_returns\n"
        "    ret\n"
        "done only_returns\n"

        "function doubled\n"
        "    lea (%rsi, %rsi), %rax; ret\n"
        "done doubled\n");

long exported_variable[3];
