/* Finds where a rare instruction may be, without decoding. Any thread may call it. */
#ifndef JOSTLE_SCAN_H
#define JOSTLE_SCAN_H

#include "sites/elf/image.h"

/* An instruction's two bytes, the first above the second. */
enum opcode { OPCODE_SYSCALL = 0x0f05, OPCODE_PAUSE = 0xf390 };

/* Appends to `addresses` (uint32_t) every place in the code that holds those bytes. */
void scan_code(const struct image *image, enum opcode opcode, GArray *addresses);

/* The same for the opcode, after any prefix, of an instruction of reading.h. */
void scan_readings(const struct image *image, GArray *addresses);

#endif
