#include "thread_pointer.h"

#include "protocol/patch.h"

#include <sys/mman.h>

enum { PREFIX_FS = 0x64, PREFIX_GS = 0x65, LOAD_BYTES = 9 };

/* The runtime is compiled with -mno-tls-direct-seg-refs, so all its uses of %fs are 64-bit
 * operations on %fs:0: the prefix, REX.W, an opcode, and an absolute address of 0. */
static bool reads_thread_pointer(const uint8_t *code)
{
    uint32_t address;
    __builtin_memcpy(&address, code + LOAD_BYTES - sizeof address, sizeof address);
    return code[0] == PREFIX_FS && (code[1] & 0xfb) == 0x48 && (code[3] & 0xc7) == 0x04 &&
           code[4] == 0x25 && address == 0;
}

static bool protect_code(uintptr_t start, uintptr_t end, int extra)
{
    const uintptr_t page = start & ~(uintptr_t)(PATCH_PAGE - 1);
    return KERNEL(SYS_mprotect, page, end - page, PROT_READ | PROT_EXEC | extra) == 0;
}

bool thread_pointer_separate(uintptr_t code, size_t size)
{
    if (KERNEL(SYS_arch_prctl, ARCH_SET_GS, __builtin_thread_pointer()) != 0 ||
        !protect_code(code, code + size, PROT_WRITE))
        return false;
    for (uint8_t *at = (uint8_t *)code; (uintptr_t)at + LOAD_BYTES <= code + size; at++)
        if (*at == PREFIX_FS && reads_thread_pointer(at))
            *at = PREFIX_GS;
    return protect_code(code, code + size, 0);
}

bool thread_pointer_separate_at(uintptr_t bias, const uint32_t *prefixes, size_t count)
{
    if (count == 0)
        return true;
    const uintptr_t start = bias + prefixes[0], end = bias + prefixes[count - 1] + 1;
    if (!protect_code(start, end, PROT_WRITE))
        return false;
    for (size_t i = 0; i < count; i++)
        *(uint8_t *)(bias + prefixes[i]) = PREFIX_GS;
    return protect_code(start, end, 0);
}
