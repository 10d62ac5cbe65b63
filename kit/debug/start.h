/* How the starter is called:
 *
 *     start CHANNEL PROGRAM ARGV...
 *
 * CHANNEL is a socket on which it waits for a debugger, or -1. Each entry of the target's
 * environment, in order, is the value of a variable whose name begins with START_PREFIX. */
#ifndef JOSTLE_START_H
#define JOSTLE_START_H

#define START_PROGRAM "lib/jostle/start"
#define START_PREFIX "JOSTLE_ENTRY_"

enum { START_FAILED = 127 };

#endif
