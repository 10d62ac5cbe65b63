#include "kind.h"

#include "runtime/arch/thread_pointer.h"
#include "runtime/modules/unwind.h"

/* Where every glibc has the id, and a second copy of the descriptor's address. */
enum { GLIBC_ID_OFFSET = 0x2d0, GLIBC_SELF_WORD = 2 };

enum libc_kind libc_kind;

/* Both start a thread's descriptor with its own address. Where glibc has its second copy, musl has
 * the two links of its list of threads, which are equal in a first thread. The word to be cleared
 * tells nothing: it is glibc's id only up to 2.42. */
void libc_note_tid_address(const int *address)
{
    char *descriptor = libc_kind == LIBC_NONE ? thread_pointer_of_target() : NULL;
    if (!address || !descriptor || descriptor == __builtin_thread_pointer() ||
        !is_readable(descriptor) || *(char **)(void *)descriptor != descriptor)
        return;
    char *const *words = (char **)(void *)descriptor + GLIBC_SELF_WORD;
    libc_kind = words[0] == descriptor && words[1] != descriptor ? LIBC_GLIBC : LIBC_MUSL;
}

int *libc_id_field(const int *cleared, int32_t id)
{
    static const size_t musl_offsets[] = {0x30, 0x38}; /* from version 1.2.2, and before */
    for (size_t i = 0; libc_kind == LIBC_MUSL && i < COUNT_OF(musl_offsets); i++) {
        int *field = (int *)(void *)(libc_thread_descriptor() + musl_offsets[i]);
        if (*field == id)
            return field;
    }
    return libc_kind == LIBC_GLIBC && cleared
               ? (int *)(void *)(libc_thread_descriptor() + GLIBC_ID_OFFSET)
               : NULL;
}
