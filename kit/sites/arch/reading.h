/* Instructions that read the machine, and so differ from run to run. For any thread. */
#ifndef JOSTLE_SITES_READING_H
#define JOSTLE_SITES_READING_H

#include "protocol/patch.h"

#include <stddef.h>

/* Whether three bytes, of which the first is 0x0f, could be the opcode of one. */
static inline bool may_be_reading(const uint8_t *bytes)
{
    return bytes[1] == 0x31 || (bytes[1] == 0x01 && bytes[2] == 0xf9) ||
           (bytes[1] == 0xc7 && bytes[2] >= 0xf0);
}

/* `bytes` are one whole instruction. INSTRUCTION_NONE if it is any other. */
struct reading_note decode_reading(const uint8_t *bytes, size_t length);

#endif
