/* Has a thread come back to on_access straight after one load. The patch keeps a second copy of
 * each STEP_LOAD_SITE for that, behind its access_note: see emit_single in
 * kit/sites/arch/trampoline.c. For the thread whose frame it is. */
#ifndef JOSTLE_SINGLE_H
#define JOSTLE_SINGLE_H

#include "hooks.h"
#include "protocol/patch.h"

/* Where stub_access keeps its return address among the saved registers. */
enum { SAVED_RETURN_ADDRESS = 14 };

static inline uint64_t *single_return_address(const struct access_frame *frame)
{
    return (uint64_t *)(uintptr_t)&frame->registers[SAVED_RETURN_ADDRESS];
}

/* After the note come the instruction's length, and then its copy. */
static inline void single_begin(const struct access_frame *frame)
{
    *single_return_address(frame) += JUMP_SIZE + sizeof(struct access_note) + 1;
}

/* True if this call is the one after the copy. The thread will then go on past the original. */
static inline bool single_end(const struct access_frame *frame)
{
    if (frame->address != (uintptr_t)SINGLE_DONE)
        return false;
    const uint8_t *jump = (const uint8_t *)*single_return_address(frame);
    int32_t distance;
    __builtin_memcpy(&distance, jump + 1, sizeof distance);
    *single_return_address(frame) =
        (uintptr_t)(jump + JUMP_SIZE + distance + jump[JUMP_SIZE + sizeof(struct access_note)]);
    return true;
}

#endif
