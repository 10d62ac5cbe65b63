/* This process's memory, as /proc/self/maps lists it. Any thread may call these. */
#ifndef JOSTLE_MAPPINGS_H
#define JOSTLE_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uintptr_t start;
    uintptr_t end;
    int protection; /* PROT_READ and so on */
    bool is_shared;
    bool of_file;
    bool of_kernel; /* the vDSO and its kin */
};

/* Calls `visit` with each, by rising address, until it returns false. Returns whether it has seen
 * them all. */
bool mappings_each(bool (*visit)(const struct mapping *mapping, void *data), void *data);

#endif
