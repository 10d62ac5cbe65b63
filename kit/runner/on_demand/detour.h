/* The keeper cannot enter a folder or start a program on another process's behalf. So where a run
 * has copies, --setup and --check get a small preloaded library that offers to do it itself.
 *
 * It makes chdir and execve with an offer and a buffer of PATH_MAX bytes as spare arguments. If
 * the path must go to the copies, the keeper puts the copy's path there and fails the call. */
#ifndef JOSTLE_DETOUR_H
#define JOSTLE_DETOUR_H

#define DETOUR_LIBRARY "lib/jostle/detour.so"

enum { DETOUR_OFFER_ARGUMENT = 3, DETOUR_BUFFER_ARGUMENT = 4 };

/* It depends on both addresses, so one that an earlier call left in a register counts for nothing.
 */
static inline long detour_offer(long path, long buffer)
{
    return 0x72756f746564L ^ path ^ buffer; /* "detour" */
}

#endif
