/* Reading the kernel's text files, whatever their size. Any thread may call it. */
#ifndef JOSTLE_LINES_H
#define JOSTLE_LINES_H

#include <stdbool.h>
#include <stdint.h>

/* Gives `wanted` each line without its end, until it returns true; then so does this. A line is cut
 * at 255 bytes. A file that cannot be read has no lines. */
bool lines_any(const char *path, bool (*wanted)(const char *line, void *context), void *context);

/* Skips blanks, then reads a number in base 10 or 16 and moves past it. */
uint64_t lines_number(const char **text, unsigned base);

#endif
