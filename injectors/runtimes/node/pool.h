/* The work that JavaScript gives to libuv: file operations, and whatever else runs in its pool of
 * threads. Each piece starts and finishes at a point that is named after the line which asked for
 * it, and finishing conflicts with finishing, so the search tries the other orders. */
#ifndef JOSTLE_NODE_POOL_H
#define JOSTLE_NODE_POOL_H

/* From an injector's `start`. */
void pool_enlist(void);

#endif
