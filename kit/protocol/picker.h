/* Settings of a picker: the part of a strategy that chooses inside the run. */
#ifndef JOSTLE_PICKER_H
#define JOSTLE_PICKER_H

#include <stdint.h>

enum picker_kind { PICKER_NONE };

struct picker_settings {
    uint32_t kind;
    uint64_t seed;
};

#endif
