/* A script's variables are read off the text of its lines. So a thread that runs only the block of
 * `pool = Pool.new { connect }` seems to make that line's assignment too. */
#ifndef JOSTLE_INNER_BLOCKS_H
#define JOSTLE_INNER_BLOCKS_H

#include "evidence/callers.h"

/* Marks such events as internal, which keeps them out of the story. The finding must have its
 * excerpts. */
void inner_blocks_drop_assignments(struct finding *finding, const struct callers *callers);

#endif
