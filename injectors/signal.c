/* A handler runs at an awkward moment. No signal is invented: the thread is slow until one of its
 * timers is due, so that the clock agrees with the signal, or gets the one that the user names. */
#include <jostle.h>

#define SECOND UINT64_C(1000000000)

/* Short of a ten-second watchdog. */
#define DEFAULT_MAX (8 * SECOND)

static void on_point(struct jostle_event *event);

JOSTLE_INJECTOR(signal) = {
    .abi = JOSTLE_ABI,
    .name = "signal",
    .summary = "an armed timer's signal, or one that you name, arrives now",
    .tier = JOSTLE_WITH_ALL,
    .options =
        (const struct jostle_option[]){
            {"name", JOSTLE_SIGNAL, "send this signal instead, wherever it has a handler", NULL},
            {"max", JOSTLE_DURATION, "virtual time that one run may skip to reach timers (8s)",
             NULL},
            {0},
        },
    .events = JOSTLE_POINT,
    .on_event = on_point,
};

static void offer_named(int number)
{
    if ((jostle_handled_signals() >> (number - 1) & 1) && jostle_choose(&signal, 2)) {
        jostle_describe("gets signal %d (%s)", number, jostle_option(&signal, "name"));
        jostle_raise(number);
    }
}

static void offer_timer(void)
{
    uint64_t *skipped = jostle_run_state(&signal);
    const uint64_t wait = jostle_next_timer(jostle_handled_signals());
    if (wait && *skipped + wait <= jostle_number(&signal, "max", DEFAULT_MAX) &&
        jostle_choose(&signal, 2)) {
        *skipped += wait;
        jostle_describe("gets its timer's signal, after a pause of %lu ms", wait / 1000000);
        jostle_stall(wait);
    }
}

static void on_point(struct jostle_event *event)
{
    (void)event;
    const int named = (int)jostle_number(&signal, "name", 0);
    if (named)
        offer_named(named);
    else if (jostle_next_timer(UINT64_MAX))
        offer_timer();
}
