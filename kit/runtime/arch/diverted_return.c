#include "diverted_return.h"

static __thread struct {
    uintptr_t address;
    int error;
} diverted;

#pragma GCC visibility push(hidden)
void stub_diverted_return(void);

/* Returns where to go on. */
__attribute__((used)) uintptr_t on_diverted_return(int *result);
#pragma GCC visibility pop

uintptr_t on_diverted_return(int *result)
{
    if (*result == diverted.error)
        *result = 0;
    return diverted.address;
}

/* Unwinders look one byte before a return address. */
__asm__(".pushsection .text\n"
        ".globl stub_diverted_return\n"
        ".hidden stub_diverted_return\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined rip\n"
        "    nop\n"
        "stub_diverted_return:\n"
        "    push %rax\n"
        "    push %rax\n"
        "    mov %rsp, %rdi\n"
        "    call on_diverted_return\n"
        "    mov %rax, 8(%rsp)\n"
        "    pop %rax\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".popsection");

void return_without_error(uintptr_t *slot, int error)
{
    diverted.address = *slot;
    diverted.error = error;
    *slot = (uintptr_t)stub_diverted_return;
}
