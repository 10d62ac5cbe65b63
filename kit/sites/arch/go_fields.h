/* Where the fields of the Go runtime's structs lie, by the descriptions of their types that the
 * program has for its garbage collector. For one thread at a time. */
#ifndef JOSTLE_GO_FIELDS_H
#define JOSTLE_GO_FIELDS_H

#include "flow.h"

/* Sets the fields of GO_FIELDS. The two functions are those that make a goroutine and a channel.
 * False if one is missing, or has another size. */
bool go_fields_read(struct go_program *program, struct flow *flow,
                    const struct go_function *new_goroutine, const struct go_function *new_channel);

#endif
