/* Answers the runtime's requests for patches. For a runner's own thread. */
#ifndef JOSTLE_PATCH_SERVER_H
#define JOSTLE_PATCH_SERVER_H

#include "protocol/shared.h"

#include <glib.h>

struct arming;

/* Zeroed to start with. */
struct patch_server {
    struct arming *arming; /* a reference */
    uint32_t count;
    uint32_t used;
};

/* Forgets the patches made so far, if they are for another arming or fill half of the room. True
 * if it did: the warm process is then out of date. */
bool patch_server_prepare(struct patch_server *server, struct shared *shared,
                          struct arming *arming);

/* Answers the pending request, if there is one. */
bool patch_server_answer(struct patch_server *server, struct shared *shared, GError **error);

#endif
