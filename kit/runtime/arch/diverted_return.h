/* Changes what a function that is already running will return. For any thread, on its own stack. */
#ifndef JOSTLE_DIVERTED_RETURN_H
#define JOSTLE_DIVERTED_RETURN_H

#include <stdint.h>

/* `slot` holds the function's return address. If it returns the int `error`, its caller gets 0. The
 * thread must not divert another return meanwhile, nor unwind through this one. */
void return_without_error(uintptr_t *slot, int error);

#endif
