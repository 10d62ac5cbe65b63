#include "computing.h"

#include "actions.h"

#include <string.h>

enum {
    /* About a millisecond's worth, which is what stopping and starting again cost. A thread that
     * does both again and again waits twice as long each time, up to a limit. */
    WINDOW_LINES = 8000,
    MOST_DOUBLINGS = 12,
    /* A framework runs more different lines than this in a window. Lines are told by number alone.
     */
    MOST_DIFFERENT_LINES = 150,
    LINE_BITS = 2048
};

struct window {
    unsigned lines;
    unsigned different;
    unsigned doublings;
    bool may_wait;
    uint64_t seen[LINE_BITS / 64];
};

PER_THREAD(struct window, own)

static bool is_unseen;

static void start_window(struct window *window)
{
    window->lines = window->different = 0;
    memset(window->seen, 0, sizeof window->seen);
}

bool computing_count(int line)
{
    struct window *window = own();
    uint64_t *word = &window->seen[(unsigned)line % LINE_BITS / 64];
    const uint64_t bit = UINT64_C(1) << (unsigned)line % 64;
    window->different += !(*word & bit);
    *word |= bit;
    if (++window->lines < (unsigned)WINDOW_LINES << window->doublings)
        return false;
    const bool loops = window->different <= MOST_DIFFERENT_LINES;
    start_window(window);
    return loops;
}

void computing_interrupt(void)
{
    if (own()->lines)
        start_window(own());
}

void computing_may_wait(void)
{
    own()->may_wait = true;
}

bool computing_begin(bool is_alone)
{
    own()->doublings += own()->doublings < MOST_DOUBLINGS;
    if (!is_alone) {
        if (own()->may_wait || !interpreter_choose(ROLE_TIMESLICE, JOSTLE_SHORTCUT_SITE, 2))
            return false;
        jostle_describe("computes for long, with no switch");
    }
    is_unseen = true;
    actions_hide(false);
    interpreter_test_ends(false);
    jostle_script_step(JOSTLE_SCRIPT_THREAD, 0, 0, NULL);
    return true;
}

bool computing_is_unseen(void)
{
    return is_unseen;
}

void computing_end(void)
{
    is_unseen = false;
    actions_hide(true);
}
