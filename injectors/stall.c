/* A thread stops while seconds pass, as under swapping, a frozen container or a paused machine. */
#include <jostle.h>
#include <string.h>

#define MILLISECOND UINT64_C(1000000)

/* Past timeouts of up to five seconds, and short of a ten-second watchdog. */
#define DEFAULT_MAX (8000 * MILLISECOND)

static const char *start(void);
static void on_point(struct jostle_event *event);

JOSTLE_INJECTOR(stall) = {
    .abi = JOSTLE_ABI,
    .name = "stall",
    .summary = "a thread stops while seconds pass",
    .tier = JOSTLE_WITH_ALL,
    .options =
        (const struct jostle_option[]){
            {"max", JOSTLE_DURATION, "virtual time that one run's stalls may add up to (8s)", NULL},
            {"at", JOSTLE_SYMBOL, "stall only on entering this function", NULL},
            {0},
        },
    .events = JOSTLE_POINT | JOSTLE_ACCESS,
    .start = start,
    .on_event = on_point,
};

static uint64_t longest = DEFAULT_MAX;
static const struct jostle_symbol *only_at;

static void offer(struct jostle_event *event)
{
    (void)event;
    uint64_t *spent = jostle_run_state(&stall);
    const uint64_t left = longest / MILLISECOND - *spent;
    const uint32_t time = jostle_choose(&stall, left < INT32_MAX ? (uint32_t)left + 1 : INT32_MAX);
    if (time) {
        *spent += time;
        jostle_describe("stalls for %u ms", time);
        jostle_stall_about(time);
    }
}

/* Between calls, an ordinary preemption does as well unless a deadline may pass. A lone thread can
 * only notice a stall by a timer or the clock. */
static void on_point(struct jostle_event *event)
{
    const bool noticeable = event->kind == JOSTLE_POINT &&
                            (jostle_threads() > 1 || strcmp(event->operation, "clock read") == 0);
    if (!only_at && (noticeable || jostle_deadline_within(longest)))
        offer(event);
}

static const char *start(void)
{
    longest = jostle_number(&stall, "max", DEFAULT_MAX);
    if (jostle_option(&stall, "at"))
        only_at = jostle_watch(jostle_option(&stall, "at"), offer);
    return longest < MILLISECOND ? "give a max of at least 1ms" : NULL;
}
