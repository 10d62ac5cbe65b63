/* Defines a function that the program already has from libc. */
#include <stdlib.h>

void *calloc(size_t count, size_t size)
{
    (void)count;
    (void)size;
    abort();
}
