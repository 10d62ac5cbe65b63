/* The few instructions that are written at run time so that a closure can be called as a plain
 * function. They only lead to code in a module, and touch no memory that threads share. */
#ifndef JOSTLE_CALLBACK_H
#define JOSTLE_CALLBACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* GCC's, for a nested function whose address is taken. It loads the function into %r11 and the
 * outer frame into %r10, and jumps to %r11. */
static inline bool is_gcc_trampoline(const uint8_t *code)
{
    enum { SHORT_MOVE = 6, LONG_MOVE = 10, JUMP = 3 };
    if (code[1] != 0xbb || (code[0] != 0x41 && code[0] != 0x49))
        return false;
    code += code[0] == 0x41 ? SHORT_MOVE : LONG_MOVE;
    return code[0] == 0x49 && code[1] == 0xba &&
           __builtin_memcmp(code + LONG_MOVE, "\x49\xff\xe3", JUMP) == 0;
}

/* libffi's, through which scripts are called back. One kind puts its own address in %r10 and jumps.
 * The other saves %r10 on the stack, and loads the closure into it. */
static inline bool is_ffi_trampoline(const uint8_t *code)
{
    enum { OPCODE = 3, LOAD = 7, JUMP = 2 };
    static const char saving[] = "\x48\x83\xec\x08\x4c\x89\x14\x24\x4c\x8b\x15";
    return (__builtin_memcmp(code, "\x4c\x8d\x15", OPCODE) == 0 &&
            __builtin_memcmp(code + LOAD, "\xff\x25", JUMP) == 0) ||
           __builtin_memcmp(code, saving, sizeof saving - 1) == 0;
}

/* Whether the `size` bytes at `code` begin with one. */
static inline bool is_callback_trampoline(const uint8_t *code, size_t size)
{
    enum { ENDBR = 4, MOST_READ = 27 };
    if (size < MOST_READ)
        return false;
    if (__builtin_memcmp(code, "\xf3\x0f\x1e\xfa", ENDBR) == 0)
        code += ENDBR;
    return is_gcc_trampoline(code) || is_ffi_trampoline(code);
}

#endif
