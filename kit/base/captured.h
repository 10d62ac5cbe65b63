/* Output that another process has written to a file in memory. */
#ifndef JOSTLE_CAPTURED_H
#define JOSTLE_CAPTURED_H

#include <glib.h>

enum { OUTPUT_END_BYTES = 256 << 10 }; /* how much of each end a report shows */

size_t captured_size(int fd);

/* The stream; of a long one, its two ends. The caller owns it. */
GBytes *read_captured(int fd);

#endif
