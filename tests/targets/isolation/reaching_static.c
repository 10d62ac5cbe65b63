/* Build with: -static */
#define STATIC
#include "reaching.c" /* NOLINT(bugprone-suspicious-include) */
