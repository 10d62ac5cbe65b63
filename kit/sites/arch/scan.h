/* Finds where a rare instruction may be, without decoding. Any thread may call it. */
#ifndef JOSTLE_SCAN_H
#define JOSTLE_SCAN_H

#include "sites/elf/image.h"

/* Appends to `addresses` (uint32_t) every place in the code that holds the bytes of `pause`. */
void scan_pauses(const struct image *image, GArray *addresses);

/* The same for `syscall`, and for the opcode, after any prefix, of an instruction of reading.h. */
void scan_calls(const struct image *image, GArray *syscalls, GArray *readings);

#endif
