/* The descriptors, past the standard three, that the command was started with and the target
 * inherits. One for a file leads to the real file whatever view the run is in, so each run gets it
 * opened anew. One that is open to write is at first replaced by a decoy, as few targets use it. */
#ifndef JOSTLE_INHERITED_H
#define JOSTLE_INHERITED_H

#include "protocol/shared.h"

#include <glib.h>
#include <stdbool.h>

struct inherited;

struct inherited *inherited_new(void);
void inherited_free(struct inherited *inherited);

/* For the runner, after a run. Whether it needs a file for which it had a decoy. Later runs get the
 * file, so they must have files of their own. */
bool inherited_decoy_was_used(struct inherited *inherited);

/* Adds the path of each file that is open to write. */
void inherited_list_written(const struct inherited *inherited, GStrvBuilder *paths);

/* For a keeper, once it is among the run's files. If the run may reach no server, it also loses its
 * pipes and sockets. Sets `shared->isolation.need` if the run cannot start. */
void inherited_replace(const struct inherited *inherited, struct shared *shared);

#endif
