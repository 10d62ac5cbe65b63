#include "kind.h"

#include "runtime/arch/thread_pointer.h"
#include "runtime/modules/unwind.h"

/* Where every glibc has the id, and a second copy of the descriptor's address. */
enum { GLIBC_ID_OFFSET = 0x2d0, GLIBC_SELF_WORD = 2 };

enum libc_kind libc_kind;

/* Both start a thread's descriptor with its own address. glibc has the kernel clear the id that is
 * in there, and musl the lock of its list of threads. */
void libc_note_tid_address(const int *address)
{
    char *descriptor = libc_kind == LIBC_NONE ? thread_pointer_of_target() : NULL;
    if (!address || !descriptor || descriptor == __builtin_thread_pointer() ||
        !is_readable(descriptor) || *(char **)(void *)descriptor != descriptor)
        return;
    const bool is_glibc = (const char *)address == descriptor + GLIBC_ID_OFFSET &&
                          ((char **)(void *)descriptor)[GLIBC_SELF_WORD] == descriptor;
    libc_kind = is_glibc ? LIBC_GLIBC : LIBC_MUSL;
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
