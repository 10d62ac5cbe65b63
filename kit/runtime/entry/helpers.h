/* Connects the helpers for tests in jostle.h to the runtime in an entered program, where no loader
 * does. Each use leaves an ELF note that leads to a slot for the function's address. For the thread
 * that has the turn. */
#ifndef JOSTLE_ENTRY_HELPERS_H
#define JOSTLE_ENTRY_HELPERS_H

#include "runtime/modules/modules.h"

/* The module's data must have been mapped. */
void helpers_connect(const struct module *module);

#endif
