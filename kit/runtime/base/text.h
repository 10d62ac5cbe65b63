/* The little text handling that the runtime needs. Any thread may call it. */
#ifndef JOSTLE_TEXT_H
#define JOSTLE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Knows %s, %d, %u, %ld, %lu, a zero-padded width and %%. Cuts to fit; returns the length. */
__attribute__((format(printf, 3, 4))) size_t text_format(char *buffer, size_t size,
                                                         const char *format, ...);
__attribute__((format(printf, 3, 0))) size_t text_vformat(char *buffer, size_t size,
                                                          const char *format, va_list arguments);

/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);

/* What follows the first `part` in `text`, or NULL. */
const char *text_find(const char *text, const char *part);

const char *text_base_name(const char *path);

/* Reads up to `limit` decimal digits and moves past them. */
uint64_t text_number(const char **text, unsigned limit);

uint64_t text_hash(uint64_t hash, const char *text);

/* Reads the start of a file as a string. Returns its length, or -ERRNO. */
long text_read_file(const char *path, char *buffer, size_t size);

#endif
