/* Names and lines from the table of functions of a Go program, which `go test` and many releases
 * leave as the only thing to go by. For one thread at a time. */
#ifndef JOSTLE_GO_SYMBOLS_H
#define JOSTLE_GO_SYMBOLS_H

#include "finding/model.h"

/* Whether the file is a Go program whose table can be read. */
bool go_symbols_exist(const char *path);

/* As symbols_code. False if the address is not in Go code. */
bool go_symbols_code(const char *path, uint64_t address, GArray *frames, uint64_t *offset);

/* A frame for a function and a line of that program. Its texts are new. */
struct finding_frame go_symbols_frame(const char *path, const char *function, const char *file,
                                      uint32_t line);

#endif
