/* Gives a finding one entry for each thing that its threads act on, and finds names for them. */
#ifndef JOSTLE_OBJECTS_H
#define JOSTLE_OBJECTS_H

#include "evidence/evidence.h"

/* The module that holds an address of a running process, or NULL. */
const struct loaded_module *loaded_module_at(const struct run_result *result, uint32_t process,
                                             uint64_t address);

struct objects;

/* The finding, the result and the callers must outlive it. */
struct objects *objects_new(struct finding *finding, const struct run_result *result,
                            struct callers *callers);
void objects_free(struct objects *objects);

/* The index of what `thread` gave to `operation`, or INDEX_NONE if that takes no object. `size` is
 * that of a memory access or a freed block, or 0. `block` is the one that holds it, or NULL. */
uint32_t objects_add(struct objects *objects, uint32_t thread, uint32_t operation, uint64_t value,
                     uint64_t size, const struct block_life *block);

/* From here on, that number is another descriptor. */
void objects_close(struct objects *objects, uint32_t thread, uint64_t descriptor);

/* Names them all, once the finding has its events, threads and sources. An event may get an object
 * of its own, if its line has another name for the memory than other lines do. */
void objects_name(struct objects *objects);

/* What a script calls the object. The first name stays. */
void objects_give_name(struct objects *objects, uint32_t index, const char *name);

#endif
