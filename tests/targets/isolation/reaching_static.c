/* Build with: -static -Wl,--section-start=.far=0x100000000 */
#include "../uncontrolled.h"

#define STATIC
#include "reaching.c" /* NOLINT(bugprone-suspicious-include) */
