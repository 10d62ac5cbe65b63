#include "terminal.h"

#include "protocol/arch/kernel.h"
#include "runtime/calls/known.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>

static bool is_master(int fd)
{
    unsigned number = 0;
    return KERNEL(SYS_ioctl, fd, TIOCGPTN, &number) == 0;
}

/* The same for both ends of a pseudoterminal, and through /dev/tty. 0 for another device. */
static unsigned device_of(int fd)
{
    unsigned device = 0;
    KERNEL(SYS_ioctl, fd, TIOCGDEV, &device);
    return device;
}

void terminal_opened(int fd)
{
    if (is_master(fd))
        known_note(DEVICE_TERMINAL, device_of(fd), FACT_MADE);
}

bool terminal_is_own(int fd)
{
    return known_has(DEVICE_TERMINAL, device_of(fd), FACT_MADE);
}

bool terminal_read_timing(int fd, struct terminal_timing *timing)
{
    /* A master answers with the other end's settings, which do not apply to it. */
    struct termios settings = {0};
    if (KERNEL(SYS_ioctl, fd, TCGETS, &settings) != 0 || (settings.c_lflag & ICANON) ||
        settings.c_cc[VMIN] == 1 || is_master(fd))
        return false;
    *timing = (struct terminal_timing){settings.c_cc[VMIN], settings.c_cc[VTIME] * (SECOND / 10)};
    return true;
}
