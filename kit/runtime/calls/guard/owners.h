/* A user's own loopback needs a namespace that knows no other user or group, and so shows their
 * files as nobody's. The command is outside it, and is asked whose they are. Any thread may call
 * this. */
#ifndef JOSTLE_GUARD_OWNERS_H
#define JOSTLE_GUARD_OWNERS_H

/* After a call that has succeeded: corrects the status of a file, if it gave one. */
void owners_restore(long number, const long args[6]);

#endif
