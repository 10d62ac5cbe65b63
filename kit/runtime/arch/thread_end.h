/* Ends the calling thread. musl and Zig have a thread unmap its own stack just before that, while
 * the runtime still needs it; so the unmapping is put off until the end. */
#ifndef JOSTLE_THREAD_END_H
#define JOSTLE_THREAD_END_H

#include <stddef.h>
#include <stdint.h>

void thread_end_unmaps(uintptr_t start, size_t size);
__attribute__((noreturn)) void thread_end(long status);

#endif
