/* A handler runs at an awkward moment. No signal is invented: the thread is slow until one of its
 * timers is due, so that the clock agrees with the signal, or gets the one that the user names. */
#include <jostle.h>

#define SECOND UINT64_C(1000000000)

/* Short of a ten-second watchdog. */
#define DEFAULT_MAX (8 * SECOND)

static const char *start(void);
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
    .events = JOSTLE_POINT | JOSTLE_ACCESS,
    .start = start,
    .on_event = on_point,
};

static int named;
static uint64_t longest = DEFAULT_MAX;

static const char *start(void)
{
    named = (int)jostle_number(&signal, "name", 0);
    longest = jostle_number(&signal, "max", DEFAULT_MAX);
    return NULL;
}

static void offer_named(void)
{
    if ((jostle_handled_signals() >> (named - 1) & 1) && jostle_choose(&signal, 2)) {
        jostle_describe("gets signal %d (%s)", named, jostle_option(&signal, "name"));
        jostle_raise(named);
    }
}

static void offer_timer(void)
{
    uint64_t *skipped = jostle_run_state(&signal);
    const uint64_t wait = jostle_next_timer(jostle_handled_signals());
    if (wait && *skipped + wait <= longest && jostle_choose(&signal, 2)) {
        *skipped += wait;
        jostle_describe("gets its timer's signal, after a pause of %lu us", wait / 1000);
        jostle_stall(wait);
    }
}

static void on_point(struct jostle_event *event)
{
    (void)event;
    if (named)
        offer_named();
    else if (jostle_deadline_within(longest) && jostle_next_timer(UINT64_MAX))
        offer_timer();
}
