/* A thread that has been started or woken is slow to get a processor. */
#include <jostle.h>

#define MILLISECOND UINT64_C(1000000)

/* Enough for a short timeout to fire, and far too little for a test's watchdog. */
#define DEFAULT_TOTAL (100 * MILLISECOND)

static void on_woken(struct jostle_event *event);

JOSTLE_INJECTOR(delay) = {
    .abi = JOSTLE_ABI,
    .name = "delay",
    .summary = "a woken worker starts late",
    .tier = JOSTLE_BY_DEFAULT,
    .options =
        (const struct jostle_option[]){
            {"total", JOSTLE_DURATION, "virtual time that one run's delays may add up to (100ms)",
             NULL},
            {0},
        },
    .events = JOSTLE_WOKEN,
    .on_event = on_woken,
};

static void on_woken(struct jostle_event *event)
{
    (void)event;
    uint64_t *spent = jostle_run_state(&delay);
    const uint64_t total = jostle_number(&delay, "total", DEFAULT_TOTAL) / MILLISECOND;
    if (jostle_threads() < 2 || *spent >= total)
        return;
    const uint64_t left = total - *spent;
    const uint32_t late = jostle_choose(&delay, left < INT32_MAX ? (uint32_t)left + 1 : INT32_MAX);
    if (late) {
        *spent += late;
        jostle_describe("starts %u ms late", late);
        jostle_stall(late * MILLISECOND);
    }
}
