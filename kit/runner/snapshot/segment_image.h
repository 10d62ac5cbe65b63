/* The part of the shared memory that a run changes, as it was at a snapshot. For a keeper. */
#ifndef JOSTLE_SEGMENT_IMAGE_H
#define JOSTLE_SEGMENT_IMAGE_H

#include "saved.h"

struct segment_image;

/* Before the run that is to be a snapshot: frees what earlier runs left, which need not be saved.
 */
void segment_image_prepare(struct shared *shared);

/* NULL if the target has damaged the memory. */
struct segment_image *segment_image_new(struct shared *shared);
void segment_image_free(struct segment_image *image);

/* Once the next run's plan is in place, and its renewed files have been listed. */
void segment_image_put_back(const struct segment_image *image, struct shared *shared);

#endif
