/* The table of types that the verifier checks a method against (JVMS 4.7.4). */
#ifndef JOSTLE_STACK_MAP_H
#define JOSTLE_STACK_MAP_H

#include "class_file.h"

#define STACK_MAP "StackMapTable"

/* Where a method's instructions have moved to. Both tables are by the old pc, up to `length`. */
struct layout {
    uint32_t length;
    uint32_t *starts; /* of what has been put before it; UINT32_MAX where no instruction starts */
    uint32_t *edges;  /* of what has been put after the one before it */
    bool broken;
};

static inline uint32_t layout_start(struct layout *layout, uint32_t pc)
{
    layout->broken |= pc > layout->length || layout->starts[pc] == UINT32_MAX;
    return layout->broken ? 0 : layout->starts[pc];
}

/* The classes in the frame of a handler that follows the code, as indexes in the pool. */
struct handler_frame {
    uint32_t local;     /* 0 for none */
    uint32_t exception; /* 0 if there is no such handler */
};

/* `old` is the attribute's content, and may be empty. */
struct writer stack_map_move(struct reader old, struct layout *layout,
                             struct handler_frame handler);

/* Whether every frame has an object in local 0. The method starts with `locals` of them. */
bool stack_map_keeps_this(struct reader map, size_t locals);

#endif
