/* Tells a debugger of an entered program's modules, which the list of glibc's loader lacks.
 * kit/debug/gdb_entered.py reads it. For the thread that has the turn. */
#ifndef JOSTLE_ENTRY_DEBUGGER_H
#define JOSTLE_ENTRY_DEBUGGER_H

#include "runtime/modules/modules.h"

/* `module` may be NULL. */
void debugger_announce(const struct module *module);

#endif
