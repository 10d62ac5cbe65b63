/* Terminals do what the kernel's do. */
#include "waits.h"

#include <termios.h>

static void open_terminal(int least, int tenths)
{
    struct termios mode;
    ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(unlockpt(ends[1]) == 0 && (ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY)) >= 0);
    CHECK(tcgetattr(ends[0], &mode) == 0);
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = least;
    mode.c_cc[VTIME] = tenths;
    CHECK(tcsetattr(ends[0], TCSANOW, &mode) == 0);
}

LOOSE_CASE(a_terminal_keeps_its_timing)
{
    open_terminal(0, 0);
    CHECK(read(ends[0], buffer, 9) == 0);
    open_terminal(3, 0);
    expect_both_halves();
    open_terminal(3, 1);
    const int64_t start = milliseconds(CLOCK_MONOTONIC);
    CHECK(write(ends[1], "a", 1) == 1 && read(ends[0], buffer, 9) == 1);
    CHECK(milliseconds(CLOCK_MONOTONIC) - start >= 90);
}

static void *read_in_background(void *unused)
{
    block(SIGTTIN);
    CHECK(setpgid(0, 0) == 0);
    FAILS(read(ends[1], buffer, 1), EIO);
    return unused;
}

static void *lead_session(void *unused)
{
    CHECK(setsid() > 0 && (ends[1] = open(ptsname(ends[0]), O_RDWR)) >= 0);
    CHECK(reap(start_child(read_in_background, NULL)) == 0);
    return unused;
}

CASE(a_background_job_does_not_wait_for_its_terminal)
{
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(unlockpt(ends[0]) == 0 && reap(start_child(lead_session, NULL)) == 0);
}
