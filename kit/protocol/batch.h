/* Passing a struct frozen_batch, with its files, between a template and the keeper. It uses no
 * libc, and any thread may call it. */
#ifndef JOSTLE_BATCH_H
#define JOSTLE_BATCH_H

#include "snapshot.h"

#include <stdbool.h>

/* `files` has a descriptor for each of the batch's entries, and stays the caller's. */
bool batch_send(int channel, const struct frozen_batch *batch, const int *files);

/* Sends a batch with no descriptors. */
bool batch_send_order(int channel, enum frozen_order order);

/* Waits for one. The caller owns the `files`, which close on exec. */
bool batch_receive(int channel, struct frozen_batch *batch, int files[BATCH_DESCRIPTORS]);

#endif
