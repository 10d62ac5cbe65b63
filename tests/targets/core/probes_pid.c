/* Build with: -static -Wl,--section-start=.far=0x100000000 */
/* Fails unless its argument is its parent's pid. */
#include "../uncontrolled.h"

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const long pid = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    return pid != getppid();
}
