/* The adapter for Node.js, 18 or later.
 *
 * Before Node starts, the adapter registers a built-in module with it. As the main thread and each
 * worker are about to run their first script, it has them load that module, which gives it Node-API
 * there. So Node is given no option, no variable and no file. */
#ifndef JOSTLE_NODE_H
#define JOSTLE_NODE_H

#include <jostle.h>

/* From an injector's `start`. Does nothing in a program that is not Node. */
void node_enlist(void);

/* That injector's `on_event`. */
void node_on_event(struct jostle_event *event);

#endif
