/* Build with: -static -Wl,--section-start=.far=0x100000000 */
/* A child that jostle cannot enter. It takes real time, then writes a line. */
#include "uncontrolled.h"

#include <stdio.h>
#include <unistd.h>

int main(void)
{
    usleep(20000);
    puts("static");
    return 0;
}
