/* Finds the functions of the target's libc for the runtime's wrappers. glibc's loader sends calls
 * to a wrapper by its name. In an entered program the function itself is patched instead, if it has
 * a symbol. */
#ifndef JOSTLE_LIBC_FUNCTIONS_H
#define JOSTLE_LIBC_FUNCTIONS_H

#include <stdbool.h>
#include <stddef.h>

/* Before an entered program is loaded. `name` must last. With no wrapper it is only looked for. */
void libc_request(const char *name, void *wrapper);

/* The function that the wrapper of this name stands before. Any thread may call these. */
void *libc_next(const char *name);

/* libc's own definition, or NULL. In an entered program it must have been requested. `size` may be
 * NULL. */
void *libc_find(const char *name, size_t *size);

#endif
