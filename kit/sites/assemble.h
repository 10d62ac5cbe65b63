/* Puts a patch together, in the form of protocol/patch.h. */
#ifndef JOSTLE_ASSEMBLE_H
#define JOSTLE_ASSEMBLE_H

#include "sites/arch/calls.h"
#include "sites/arch/memory.h"

/* With this much code, a part is laid out to be mapped from a file. */
enum { MAPPED_CODE = 1 << 20 };

/* `memory` may be NULL, and loses its code. Empty if the parts hold nothing. The caller owns the
 * result. */
GBytes *assemble_patch(const struct image *image, const struct calls *calls, struct memory *memory,
                       struct address_range sanitizer);

/* A patch that only names the file which holds the real one. */
GBytes *assemble_reference(const char *path);

#endif
