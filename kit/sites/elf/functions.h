/* Where a module's functions are, by its unwind tables and, for code that has none, its symbols.
 * Nothing else is taken for code, unless it is added. For one thread at a time. */
#ifndef JOSTLE_FUNCTIONS_H
#define JOSTLE_FUNCTIONS_H

#include "go_table.h"
#include "image.h"
#include "protocol/eh_frame.h"

struct function {
    struct address_range range;
    uint32_t limit;           /* where the next one starts, or the segment ends */
    uint32_t exception_table; /* its address, or 0 */
    uint32_t recovery;        /* see struct go_function */
    bool is_go;
};

struct function_index {
    const struct image *image;
    struct eh_index frames;
    GArray *rows;     /* int32_t[2]: those of `frames`, if the module has no index of its own */
    GArray *unframed; /* struct address_range, sorted */
    bool has_go;
    struct go_table go;
};

void functions_open(struct function_index *index, const struct image *image);
void functions_close(struct function_index *index);

/* Adds functions that have been found in another way: struct address_range, in any order. */
void functions_add(struct function_index *index, const GArray *ranges);

/* The last function that starts at or before `address`, if its limit is beyond that. */
bool functions_find(const struct function_index *index, uint32_t address,
                    struct function *function);

/* Steps to the next function; a zeroed one steps to the first. False after the last. */
bool functions_next(const struct function_index *index, struct function *function);

/* Appends to `pads` (uint32_t) the places where exceptions enter the function. */
void function_landing_pads(const struct image *image, const struct function *function,
                           GArray *pads);

#endif
