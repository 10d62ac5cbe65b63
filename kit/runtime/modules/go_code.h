/* The Go code of this process's executable, if it has any. For any thread. */
#ifndef JOSTLE_GO_CODE_H
#define JOSTLE_GO_CODE_H

#include "protocol/go.h"

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* NULL in any other program. */
extern const struct go_program *go_program;
extern uintptr_t go_bias;

/* For an executable that has just been patched, and has yet to run. */
void go_code_start(const void *patch, uintptr_t bias);

/* Whether it is a Go program with no hooks at all, not even at its system calls. */
bool go_code_is_unpatched(void);

enum go_code go_code_at(uintptr_t pc);

/* Zeroed memory that costs nothing until it is touched. Ends the run if there is none. */
void *go_reserve(size_t size);

#pragma GCC visibility pop

#endif
