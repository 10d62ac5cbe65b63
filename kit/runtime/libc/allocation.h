/* Wraps libc's allocator, only so that a detailed run can record where each block was made. Any
 * thread may call these. */
#ifndef JOSTLE_ALLOCATION_H
#define JOSTLE_ALLOCATION_H

#include <stdbool.h>

/* False if the program, a library or a sanitizer brings its own allocator. */
bool allocation_is_libcs(void);

/* The program is about to free `block`, which may be NULL. */
void allocation_ends(const void *block);

/* Has an entered program's own functions lead to the wrappers. */
void allocation_request_functions(void);

#endif
