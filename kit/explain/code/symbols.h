/* Turns link-time addresses in a module's file into names and lines. It reads local files only,
 * and loads libdw on first use. Any thread may call these; the caller frees what they return. */
#ifndef JOSTLE_SYMBOLS_H
#define JOSTLE_SYMBOLS_H

#include "finding/model.h"
#include "protocol/libraries.h"

/* Adds a struct finding_frame to `frames` for the function that holds the instruction at
 * `address`, after one for each function inlined there. Returns the offset in its symbol. */
uint64_t symbols_code(const char *path, uint64_t address, GArray *frames);

/* The global variable at `address`, such as "queue.slots[2]", or NULL. `size` is that of the
 * access; with 0, the name stops at a lock or the like instead of going into it. */
char *symbols_data(const char *path, uint64_t address, uint64_t size);

/* What the instruction at `address` reaches through a pointer, such as "pool->count", or NULL. */
char *symbols_operand(const char *path, uint64_t address);

/* Whether this is the C library or the loader, whose insides no report needs. */
static inline bool symbols_is_libc(const char *path)
{
    return library_of(path)->kind == LIBRARY_C;
}

/* What lib/jostle/symbols.so exports as `jostle_symbols`. Not safe for several threads. */
struct symbols_library {
    typeof(symbols_code) *code;
    typeof(symbols_data) *data;
    typeof(symbols_operand) *operand;
};

#endif
