/* LD_PRELOAD=libjostle.so ./program, with no command around it. */
#ifndef JOSTLE_BARE_H
#define JOSTLE_BARE_H

/* If the library was preloaded so, becomes `jostle once -- ./program`, since a run needs the
 * command for its patches and its finding. Otherwise returns. */
void bare_start(int argc, char **argv, char **environment);

#endif
