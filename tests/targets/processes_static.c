/* Build with: -static */
/* A child that jostle cannot enter. It takes real time, then writes a line. */
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    usleep(20000);
    puts("static");
    return 0;
}
