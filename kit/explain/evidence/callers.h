/* Who called what in a detailed run, and so which line to show for an operation. A function that
 * the run shows to do nothing but pass one operation on is a wrapper, and its caller's line is the
 * one that matters. No function is known by its name. */
#ifndef JOSTLE_CALLERS_H
#define JOSTLE_CALLERS_H

#include "explain/code/locator.h"

struct callers;

/* Copies the run's call paths; `details` may be NULL. The finding and the locator must outlive it.
 */
struct callers *callers_new(struct finding *finding, struct locator *locator,
                            const struct details *details);
void callers_free(struct callers *callers);

/* A path's frames as location indexes, innermost first. Empty for NO_PATH. The array is theirs. */
const GArray *callers_stack(struct callers *callers, uint32_t path);

/* The same for a path of some other run, of native code only. The caller frees the array. */
GArray *callers_foreign_stack(struct callers *callers, const struct details *details,
                              uint32_t path);

bool callers_is_script(const struct callers *callers, uint32_t path);

/* A text of the run's details; "" for none. */
const char *callers_text(const struct callers *callers, uint32_t offset);

/* The innermost frame of a script's path, or NULL. */
const struct call_path *callers_script_frame(const struct callers *callers, uint32_t path);

/* The whole path of such a frame's file. The text is theirs. */
const char *callers_script_file(const struct callers *callers, const struct call_path *frame);

/* Stands for malloc and its kin, which make no event. */
enum { OP_ALLOCATE = OPERATION_COUNT };

/* Learns that an operation on `object` was made through `path`. Call it for all before locating
 * any. */
void callers_note(struct callers *callers, uint32_t path, uint32_t operation, uint64_t object);

/* The location to show for an operation at the location `site`: that one, or a new one that has the
 * callers too. `site` may be INDEX_NONE. */
uint32_t callers_locate(struct callers *callers, uint32_t site, uint32_t path, uint32_t operation);
uint32_t callers_locate_stack(struct callers *callers, uint32_t site, const GArray *stack,
                              uint32_t operation);

/* For a script's path: a location that cites each call, out to the application's. */
uint32_t callers_locate_in_full(const struct callers *callers, uint32_t path);

/* A location that cites the calls that lead to `path`, from where it parts with `other`; with
 * NO_PATH for that, its nearest callers. `otherwise` if none of those is the program's own. */
uint32_t callers_locate_apart(struct callers *callers, uint32_t path, uint32_t other,
                              uint32_t otherwise);

/* How many frames of the path are in `function`. */
unsigned callers_depth_in(struct callers *callers, uint32_t path, const char *function);

/* For two paths of a script: the frame of `path` in the innermost call that both are in. */
uint32_t callers_common_frame(const struct callers *callers, uint32_t path, uint32_t other);

#endif
