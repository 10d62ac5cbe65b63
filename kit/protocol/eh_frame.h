/* Reads a module's unwind tables: .eh_frame and its index, .eh_frame_hdr. The command reads them
 * from a file to find functions, and the runtime from memory to unwind a stack. The formats are
 * those of the Linux Standard Base, "Exception Frames". No libc, no state: any thread may call. */
#ifndef JOSTLE_EH_FRAME_H
#define JOSTLE_EH_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A position in bytes that someone else owns. Once a read has passed the end, all reads give 0. */
struct eh_cursor {
    const uint8_t *at;
    uint64_t left;    /* bytes */
    uint64_t address; /* that `at` has in the module */
    bool failed;
};

/* The encoding of a value that is left out. */
enum { EH_ABSENT = 0xff };

uint64_t eh_read_fixed(struct eh_cursor *cursor, size_t size);
uint64_t eh_read_unsigned(struct eh_cursor *cursor); /* LEB128 */
int64_t eh_read_signed(struct eh_cursor *cursor);
uint64_t eh_read_number(struct eh_cursor *cursor, uint8_t encoding);

/* The same, and then made absolute if the encoding says that it counts from its own place. */
uint64_t eh_read_pointer(struct eh_cursor *cursor, uint8_t encoding);

static inline uint8_t eh_read_byte(struct eh_cursor *cursor)
{
    return (uint8_t)eh_read_fixed(cursor, 1);
}

/* Steps over `size` bytes, and gives a cursor that holds only those. */
struct eh_cursor eh_take(struct eh_cursor *cursor, uint64_t size);

/* Gives all the bytes that can be read from `address` on. */
typedef struct eh_cursor eh_opener(const void *module, uint64_t address);

/* The index: a row for each function, by its start. */
struct eh_index {
    eh_opener *open;
    const void *module;
    uint64_t address;
    const uint8_t *rows;
    size_t count; /* 0 if the index is missing or damaged */
};

/* `address` is that of .eh_frame_hdr, or 0 for none. */
struct eh_index eh_index_open(eh_opener *open, const void *module, uint64_t address);
uint64_t eh_index_start(const struct eh_index *index, size_t row);

/* How many functions start at or before `address`. */
size_t eh_index_count_up_to(const struct eh_index *index, uint64_t address);

struct eh_function {
    uint64_t start;
    uint64_t size;
    uint64_t exception_table; /* its address, or 0 */
    bool returns_from_signal;
    /* The program that gives its frame's layout: the part that it shares, and then its own. */
    struct eh_cursor common_program;
    struct eh_cursor program;
    uint64_t code_factor;
    int64_t data_factor;
};

/* False if the row's entry is damaged. */
bool eh_function_read(const struct eh_index *index, size_t row, struct eh_function *function);

/* For making an index, of which only `open` and `module` need be set. Gives the address of the
 * entry after the one at `address` in .eh_frame, and sets `start` if that one is a function's. */
uint64_t eh_entry_read(const struct eh_index *index, uint64_t address, uint64_t *start);

#endif
