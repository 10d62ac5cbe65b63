/* Tells whether memory can be read, without faulting. Any task may call these. */
#ifndef JOSTLE_READABLE_H
#define JOSTLE_READABLE_H

#include <stdbool.h>

/* Whether the eight bytes at `address` can be read. It takes a system call. */
bool is_readable(const void *address);

/* The same, but a page that has been readable since readable_forget is taken to be so still. That
 * is wrong only if another process has shortened the file behind it. */
bool is_still_readable(const void *address);

/* The caller knows that the page of `address` can be read. */
void readable_note(const void *address);

/* The process's mappings may have changed. */
void readable_forget(void);

#endif
