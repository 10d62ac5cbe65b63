#include "kind.h"

#include "runtime/arch/thread_pointer.h"
#include "runtime/modules/unwind.h"

enum { GLIBC_DESCRIPTOR_BYTES = 4096 };

enum libc_kind libc_kind;

/* Both start a thread's descriptor with its own address. glibc has the kernel clear the id that is
 * in there, and musl the lock of its list of threads. */
void libc_note_tid_address(const int *address)
{
    char *descriptor = libc_kind == LIBC_NONE ? thread_pointer_of_target() : NULL;
    if (!address || descriptor == __builtin_thread_pointer() || !is_readable(descriptor) ||
        *(char **)(void *)descriptor != descriptor)
        return;
    libc_kind = (uintptr_t)address - (uintptr_t)descriptor < GLIBC_DESCRIPTOR_BYTES ? LIBC_GLIBC
                                                                                    : LIBC_MUSL;
}

int *libc_id_field(int *cleared, int32_t id)
{
    static const size_t musl_offsets[] = {0x30, 0x38}; /* from version 1.2.2, and before */
    for (size_t i = 0; libc_kind == LIBC_MUSL && i < COUNT_OF(musl_offsets); i++) {
        int *field = (int *)(void *)(libc_thread_descriptor() + musl_offsets[i]);
        if (*field == id)
            return field;
    }
    return libc_kind == LIBC_GLIBC ? cleared : NULL;
}
