/* Reads .eh_frame: how to get from one frame to its caller's. */
#ifndef JOSTLE_FRAME_RULE_H
#define JOSTLE_FRAME_RULE_H

#include <stdbool.h>
#include <stdint.h>

/* How the canonical frame address, the caller's stack pointer, follows from `offset`. */
enum frame_base {
    FRAME_UNKNOWN,
    FRAME_FROM_SP,
    FRAME_FROM_BP,
    FRAME_BEHIND_BP /* loaded from there: a function that realigns its stack */
};

struct frame_rule {
    int32_t offset;
    int16_t return_offset; /* from the frame address */
    int16_t bp_offset;     /* the same, or 0 if the frame pointer is not saved */
    uint8_t base;
    bool interrupts; /* the caller was stopped before an instruction, not in a call */
};

/* `index` is the module's .eh_frame_hdr, or NULL; `patch` is its state, as patch_apply set it. */
struct frame_rule frame_rule_find(const unsigned char *index, const void *patch, uintptr_t bias,
                                  uintptr_t pc);

#endif
