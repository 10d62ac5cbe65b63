/* Which C library the program has. An entered one may be stripped, so this goes by how the library
 * sets up its first thread. Any thread may ask. */
#ifndef JOSTLE_LIBC_KIND_H
#define JOSTLE_LIBC_KIND_H

#include "runtime/base/basics.h"

enum libc_kind {
    LIBC_GLIBC,
    LIBC_MUSL,
    LIBC_NONE /* or not yet started, or unknown */
};

extern HIDDEN enum libc_kind libc_kind;

/* The program has asked the kernel to clear this word when the thread ends. */
void libc_note_tid_address(const int *address);

/* Where libc keeps the calling thread's kernel id, which is `id`; or NULL. `cleared` is the word
 * that the kernel would clear. */
int *libc_id_field(const int *cleared, int32_t id);

#endif
