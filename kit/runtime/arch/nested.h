/* The trampolines that GCC writes on the stack, for a nested function whose address is taken. */
#ifndef JOSTLE_NESTED_H
#define JOSTLE_NESTED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether the `size` bytes at `code` begin with one. It touches no memory: it loads the function
 * into %r11 and the outer frame into %r10, and jumps to %r11. */
static inline bool is_nested_trampoline(const uint8_t *code, size_t size)
{
    enum { ENDBR = 4, SHORT_MOVE = 6, LONG_MOVE = 10, JUMP = 3 };
    if (size < ENDBR + 2 * LONG_MOVE + JUMP)
        return false;
    if (__builtin_memcmp(code, "\xf3\x0f\x1e\xfa", ENDBR) == 0)
        code += ENDBR;
    if (code[1] != 0xbb || (code[0] != 0x41 && code[0] != 0x49))
        return false;
    code += code[0] == 0x41 ? SHORT_MOVE : LONG_MOVE;
    return code[0] == 0x49 && code[1] == 0xba &&
           __builtin_memcmp(code + LONG_MOVE, "\x49\xff\xe3", JUMP) == 0;
}

#endif
