#include "segment.h"

struct shared *shared;
uint32_t this_process;

extern const struct part __start_jostle_parts[], __stop_jostle_parts[];

static size_t used[PART_KINDS];

bool segment_divide(struct shared *segment)
{
    enum { WORD = 8, PAGE = 4096 };
    static const size_t room[PART_KINDS] = {sizeof segment->run_state, sizeof segment->run_tables,
                                            THREAD_PARTS_BYTES, PROCESS_PARTS_BYTES};
    shared = segment;
    for (const struct part *part = __start_jostle_parts; part != __stop_jostle_parts; part++) {
        const size_t offset = used[part->kind], unit = part->kind == PART_TABLE ? PAGE : WORD;
        used[part->kind] += (part->size + unit - 1) & -unit;
        if (used[part->kind] > room[part->kind])
            return false;
        const uintptr_t base = part->kind == PART_OF_RUN  ? (uintptr_t)segment->run_state
                               : part->kind == PART_TABLE ? (uintptr_t)segment->run_tables
                                                          : 0;
        const uintptr_t place = base + offset;
        __builtin_memcpy(part->place, &place, sizeof place);
    }
    return true;
}

size_t segment_state_size(void)
{
    return used[PART_OF_RUN];
}
