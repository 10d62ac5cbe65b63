/* A thread that has been started, woken or preempted is slow to get a processor. */
#include <jostle.h>
#include <string.h>

#define MILLISECOND UINT64_C(1000000)

/* Enough for a short timeout to fire, and far too little for a test's watchdog. */
#define DEFAULT_TOTAL (100 * MILLISECOND)

static const char *start(void);
static void on_event(struct jostle_event *event);

JOSTLE_INJECTOR(delay) = {
    .abi = JOSTLE_ABI,
    .name = "delay",
    .summary = "a woken or preempted thread is some milliseconds late",
    .tier = JOSTLE_BY_DEFAULT,
    .options =
        (const struct jostle_option[]){
            {"total", JOSTLE_DURATION, "virtual time that one run's delays may add up to (100ms)",
             NULL},
            {0},
        },
    .events = JOSTLE_WOKEN | JOSTLE_TIMED_POINT,
    .start = start,
    .on_event = on_event,
};

static uint64_t total;

static const char *start(void)
{
    total = jostle_number(&delay, "total", DEFAULT_TOTAL) / MILLISECOND;
    return NULL;
}

static bool is_access(const struct jostle_event *event)
{
    return strcmp(event->operation, "load") == 0 || strcmp(event->operation, "store") == 0 ||
           strcmp(event->operation, "atomic") == 0;
}

static void on_event(struct jostle_event *event)
{
    const bool woken = event->kind == JOSTLE_WOKEN;
    /* Unless a deadline may pass meanwhile, an ordinary preemption does the same. But an access is
     * offered only where the search has seen time matter, as to a loop that polls the clock. */
    if (jostle_threads() < 2 ||
        (!woken && !jostle_deadline_within(total * MILLISECOND) && !is_access(event)))
        return;
    uint64_t *spent = jostle_run_state(&delay);
    const uint64_t left = total - *spent;
    const uint32_t late = jostle_choose(&delay, left < INT32_MAX ? (uint32_t)left + 1 : INT32_MAX);
    if (late) {
        *spent += late;
        jostle_describe(!woken                                          ? "is preempted for %u ms"
                        : strcmp(event->operation, "thread start") == 0 ? "starts %u ms late"
                                                                        : "wakes %u ms late",
                        late);
        jostle_stall_about(late);
    }
}
