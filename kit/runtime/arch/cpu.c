#include "cpu.h"

#include "hooks.h"

#include <string.h>

void call_keeping_vectors(void (*function)(void *), void *argument)
{
    enum { X87_TO_AVX512 = 0xe7, LEGACY_BYTES = 512, HEADER_BYTES = 64, ALL_BYTES = 2696 };
    _Alignas(64) unsigned char state[ALL_BYTES];
    memset(state + LEGACY_BYTES, 0, HEADER_BYTES);
    __asm__ volatile("xsave64 %0" : "+m"(state) : "a"(X87_TO_AVX512), "d"(0));
    function(argument);
    __asm__ volatile("xrstor64 %0" : : "m"(state), "a"(X87_TO_AVX512), "d"(0));
}

__asm__(".pushsection .text\n"
        ".globl on_other_stack\n"
        ".hidden on_other_stack\n"
        "on_other_stack:\n"
        "    .irp register, rbx, rbp, r12, r13, r14, r15\n"
        "    push %\\register\n"
        "    .endr\n"
        "    mov %rsp, (%rdx)\n"
        "    mov %rcx, %rbx\n"
        "    mov %rsi, %rsp\n"
        "    call *%rdi\n"
        "    mov (%rbx), %rsp\n"
        "    .irp register, r15, r14, r13, r12, rbp, rbx\n"
        "    pop %\\register\n"
        "    .endr\n"
        "    ret\n"
        ".popsection");

/* movabs $value, %rax; then `end`. */
struct __attribute__((packed)) load_then {
    uint8_t load[2];
    const void *value;
    uint8_t end[2];
};

bool redirect_function(void *function, const void *replacement)
{
    const struct load_then code = {{0x48, 0xb8}, replacement, {0xff, 0xe0}}; /* jmp *%rax */
    return patch_write(function, &code, REDIRECT_BYTES);
}

bool make_function_return(void *function, const void *result)
{
    const struct load_then code = {{0x48, 0xb8}, result, {0xc3}}; /* ret */
    return patch_write(function, &code, RETURN_BYTES);
}

/* That function has no symbol. It starts with a test of the bit, which no patch moves. */
bool follows_cancellable_call(uintptr_t pc)
{
    enum { LONGEST_FUNCTION = 64 };
    static const uint8_t test[] = {0xf6, 0x07, GLIBC_CANCELLED, 0x0f, 0x85}; /* testb; jne */
    for (const uint8_t *at = (const uint8_t *)pc - LONGEST_FUNCTION; (uintptr_t)at < pc; at++)
        if (memcmp(at, test, sizeof test) == 0)
            return true;
    return false;
}

/* That function too has no symbol when stripped. These moves start its shuffle of the arguments. */
const int *musl_cancel_flag(uintptr_t pc, uintptr_t sp)
{
    enum { BYTES_BEFORE_END = 35 };
    static const uint8_t moves[] = {0x49, 0x89, 0xfb, 0x48, 0x89, 0xf0, 0x48, 0x89, 0xd7};
    return memcmp((const void *)(pc - BYTES_BEFORE_END), moves, sizeof moves) == 0
               ? ((const int *const *)sp)[1]
               : NULL;
}
