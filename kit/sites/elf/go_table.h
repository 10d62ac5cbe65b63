/* The table of functions that every Go program has, stripped or not, as Go 1.18 and later write it.
 * Nothing in it is trusted. Names point into the image. A table may be shared between threads. */
#ifndef JOSTLE_GO_TABLE_H
#define JOSTLE_GO_TABLE_H

#include "image.h"
#include "protocol/go.h"

struct go_table {
    const struct image *image;
    bool is_old; /* of Go 1.18 or 1.19 */
    uint32_t count;
    uint64_t text;
    uint64_t names, units, files, values, functions; /* the addresses of its parts */
    uint64_t function_data;
    const char *runtime_file; /* starts with the folder of the standard library's source */
    size_t root_length;
};

struct go_function {
    struct address_range range;
    const char *name;
    uint64_t record;
    uint32_t recovery; /* where it goes on after a panic has been recovered, or 0 */
    bool ends_stack;   /* it has no caller that can be found */
};

/* A function, or a call that was inlined into one. */
struct go_place {
    const char *function;
    const char *file;
    uint32_t line;
};

/* Values that change along a function. */
enum go_series { GO_FRAME_SIZE, GO_FILE, GO_LINE, GO_UNSAFE, GO_INLINED };

/* Every series has this value where it says nothing. For GO_UNSAFE it means that a goroutine may be
 * preempted. */
enum { GO_NO_VALUE = -1, MAX_GO_PLACES = 32 };

struct go_reader {
    const uint8_t *at;
    const uint8_t *limit;
    struct address_range range; /* in which `value` holds */
    int32_t value;
};

bool image_is_go(const struct image *image);

/* False if it is not Go, or its table cannot be read. `image` must outlive the table. */
bool go_table_open(struct go_table *table, const struct image *image);

/* By index, which is in order of address; and by an address within. A second name for some
 * function of C's has an empty range. */
bool go_function_get(const struct go_table *table, uint32_t index, struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);

struct go_reader go_series_open(const struct go_table *table, const struct go_function *function,
                                enum go_series series);
bool go_series_next(struct go_reader *reader);

/* Moves on to `address`, which must not lie before an earlier one. */
int32_t go_series_at(struct go_reader *reader, uint32_t address);

/* The places of an address, innermost first; the last is in `function` itself. Returns how many. */
size_t go_places(const struct go_table *table, const struct go_function *function, uint32_t address,
                 struct go_place places[MAX_GO_PLACES]);

/* The file in which the function is written. */
const char *go_function_file(const struct go_table *table, const struct go_function *function);

/* Whose code it is, by the name and the file of a function. */
enum go_code go_code_of(const struct go_table *table, const char *name, const char *file);

/* A pointer in the program's data, or 0. */
uint64_t go_read_pointer(const struct image *image, uint64_t address);

#endif
