#include "stack_map.h"

/* A frame's first byte. The short forms of the first two hold their distance too. */
enum {
    SAME_SHORT = 0,
    ONE_ITEM_SHORT = 64,
    FIRST_RESERVED = 128,
    ONE_ITEM = 247,
    SAME = 251, /* less locals that go, or plus those that come */
    FULL = 255
};

enum { TYPE_OBJECT = 7, TYPE_UNINITIALIZED = 8 };

/* Reads a frame's kind, as its long form has it, and its distance from the one before. */
static uint32_t read_kind(struct reader *map, uint32_t *distance)
{
    const uint32_t kind = read_number(map, 1);
    if (kind < FIRST_RESERVED) {
        *distance = kind % ONE_ITEM_SHORT;
        return kind < ONE_ITEM_SHORT ? SAME : ONE_ITEM;
    }
    map->broken |= kind < ONE_ITEM;
    *distance = read_number(map, 2);
    return kind;
}

/* Returns the first of them, or 0. `layout` may be NULL. */
static uint32_t copy_types(struct writer *to, struct reader *map, uint32_t count,
                           struct layout *layout)
{
    uint32_t first = 0;
    for (uint32_t i = 0; i < count && !map->broken; i++) {
        const uint32_t type = copy_number(to, map, 1);
        if (type == TYPE_UNINITIALIZED && layout)
            write_number(to, layout_start(layout, read_number(map, 2)), 2);
        else if (type >= TYPE_OBJECT)
            copy_number(to, map, 2);
        first = i == 0 ? type : first;
    }
    return first;
}

static uint32_t listed_types(uint32_t kind)
{
    return kind == ONE_ITEM ? 1 : kind > SAME ? kind - SAME : 0;
}

static void write_objects(struct writer *map, uint32_t class)
{
    write_number(map, class != 0, 2);
    if (class)
        write_number(map, TYPE_OBJECT << 16 | class, 3);
}

struct writer stack_map_move(struct reader old, struct layout *layout, struct handler_frame handler)
{
    struct writer map = {0};
    const uint32_t count = reader_left(&old) ? read_number(&old, 2) : 0;
    write_number(&map, count + (handler.exception != 0), 2);
    uint32_t old_next = 0, next = 0; /* one past the latest frame's pc */
    for (uint32_t i = 0, distance; i < count && !old.broken; i++) {
        const uint32_t kind = read_kind(&old, &distance);
        const uint32_t pc = layout_start(layout, old_next + distance);
        write_number(&map, kind, 1);
        write_number(&map, pc - next, 2);
        old_next += distance + 1;
        next = pc + 1;
        if (kind == FULL)
            copy_types(&map, &old, copy_number(&map, &old, 2), layout);
        copy_types(&map, &old, kind == FULL ? copy_number(&map, &old, 2) : listed_types(kind),
                   layout);
    }
    if (handler.exception) {
        write_number(&map, FULL, 1);
        write_number(&map, layout->starts[layout->length] - next, 2);
        write_objects(&map, handler.local);
        write_objects(&map, handler.exception);
    }
    layout->broken |= old.broken;
    return map;
}

bool stack_map_keeps_this(struct reader map, size_t locals)
{
    struct writer unused = {0};
    int64_t count = (int64_t)locals;
    for (uint32_t left = reader_left(&map) ? read_number(&map, 2) : 0, distance; left > 0; left--) {
        const uint32_t kind = read_kind(&map, &distance);
        if (kind == FULL) {
            count = read_number(&map, 2);
            if (copy_types(&unused, &map, (uint32_t)count, NULL) != TYPE_OBJECT)
                return false;
        } else if (kind != ONE_ITEM && (count += (int64_t)kind - SAME) < 1) {
            return false;
        }
        copy_types(&unused, &map, kind == FULL ? read_number(&map, 2) : listed_types(kind), NULL);
    }
    return !map.broken;
}
