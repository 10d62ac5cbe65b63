/* Feeds made-up runs of a large module to the focus. */
#include "support/support.h"

#include "protocol/patch.h"
#include "protocol/thinning.h"
#include "runner/runner.h"
#include "sites/sites.h"

#include <dlfcn.h>
#include <fcntl.h>

enum { MAIN, WORKER, THREADS, MAX_TEST_VISITS = 256, HOT = 2000 };

static const struct thread_record threads[THREADS] = {{.id = 11}, {.id = 22}};
static struct visit visits[MAX_TEST_VISITS];
static struct event events[1 << 16];
static struct run_result result = {.threads = threads,
                                   .visits = visits,
                                   .events = events,
                                   .totals.threads = THREADS,
                                   .log_capacity = MAX_EVENTS};
static struct focus *focus;
static uint32_t module;

/* Tests number their sites from 1. These are the addresses, which lie far apart in GLib. */
static uint64_t addresses[100];
static uint64_t next_door; /* a site just after the seventh */

static void start(void)
{
    Dl_info glib;
    dladdr(g_free, &glib);
    g_setenv("XDG_CACHE_HOME", scratch_path("cache"), TRUE);
    const struct patch_order order = {
        .fd = open(glib.dli_fname, O_RDONLY), .path = glib.dli_fname, .level = PATCH_MEMORY};
    uint32_t capacity;
    focus = focus_new(NULL);
    struct arming *arming = focus_arming(focus, &capacity);
    g_autoptr(GBytes) bytes = sites_patch(arming, &order, &module, NULL);
    arming_unref(arming);
    const struct patch_header *patch = g_bytes_get_data(bytes, NULL);
    const struct patch_site *site = patch_entries(patch, patch->sites);
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        site += 64;
        while (site[0].is_lasting || site[1].is_lasting || site[1].address - site[0].address > 16)
            site++;
        addresses[i] = site[0].address;
        next_door = i == 7 ? site[1].address : next_door;
    }
}

static void step(uint32_t thread, uint64_t site, enum operation operation, uint64_t object)
{
    const bool is_call = !(operation_effects(operation) & EFFECT_INSTRUCTION);
    const site_key key = site_make(module, is_call ? ASPECT_AFTER : ASPECT_BEFORE, addresses[site]);
    uint32_t index = 0;
    while (index < result.totals.visits &&
           (visits[index].site != key || visits[index].thread != thread))
        index++;
    result.totals.visits = MAX(result.totals.visits, index + 1);
    visits[index] = (struct visit){
        .site = key, .thread = thread, .operation = operation, .count = visits[index].count + 1};
    visits[index].hits = visits[index].count < HOT ? visits[index].count : 10000000;
    result.totals.effort += 100;
    events[result.totals.steps++] = (struct event){.object = object, .extent = 4, .visit = index};
}

/* Learns from the run, and gives the arming for the next. */
static const struct arming *learn(unsigned times)
{
    uint32_t capacity;
    for (unsigned i = 0; i < times; i++) {
        result.arming = focus_arming(focus, &capacity);
        focus_learn(focus, &result);
        arming_unref(result.arming);
    }
    struct arming *next = focus_arming(focus, &capacity);
    arming_unref(next);
    return next;
}

static bool is_armed_at(const struct arming *arming, uint64_t address)
{
    const uint64_t *armed;
    size_t count;
    if (!arming_get(arming, module, &armed, &count))
        return true;
    while (count > 0 && armed[count - 1] != address)
        count--;
    return count > 0;
}

static bool is_armed(const struct arming *arming, uint64_t site)
{
    return is_armed_at(arming, addresses[site]);
}

enum { PRIVATE_LOOP = 1 };

static void compute(void)
{
    for (int i = 0; i < HOT; i++)
        step(WORKER, PRIVATE_LOOP, OP_STORE, 0x900000 + i * 4);
}

TestSuite(sites_focus, .init = start);

Test(sites_focus, a_cheap_target_stays_fully_armed)
{
    step(MAIN, 2, OP_STORE, 0x100);
    const struct arming *first = learn(0);
    for (int i = 0; i < 500; i++)
        cr_assert_eq(learn(1), first);
    uint32_t capacity;
    arming_unref(focus_arming(focus, &capacity));
    cr_assert_eq(capacity, 0);
}

Test(sites_focus, keeps_only_sites_that_conflict)
{
    step(MAIN, 2, OP_STORE, 0x100); /* before the worker exists */
    step(MAIN, 90, OP_THREAD_CREATE, threads[WORKER].id);
    step(WORKER, 3, OP_LOAD, 0x100);
    step(MAIN, 4, OP_LOAD, 0x100); /* both only read */
    step(MAIN, 5, OP_STORE, 0x200);
    step(WORKER, 6, OP_STORE, 0x204); /* the next bytes */
    step(WORKER, 7, OP_LOAD, 0x300);
    step(MAIN, 8, OP_STORE, 0x302);
    step(MAIN, 9, OP_LOAD, 0x400);
    step(WORKER, 91, OP_ATOMIC, 0x400);
    compute();
    step(MAIN, 92, OP_JOIN, threads[WORKER].id);
    step(MAIN, 10, OP_LOAD, 0x204);
    const struct arming *arming = learn(4);
    for (uint64_t site = 1; site <= 10; site++)
        cr_assert_eq(is_armed(arming, site), site >= 7 && site <= 9, "site %d", (int)site);
    cr_assert(is_armed_at(arming, next_door));
}

Test(sites_focus, drops_bulk_work_but_not_a_hot_counter_or_a_polling_loop)
{
    for (int i = 0; i < HOT; i++) {
        step(MAIN, 2, OP_STORE, 0x10000 + i * 4);
        step(WORKER, 3, OP_LOAD, 0x10000 + i * 4);
        step(i % 2, 4, OP_STORE, 0x100);
        step(WORKER, 5, OP_LOAD, 0x100 + i % 8 * 64);
    }
    const struct arming *arming = learn(4);
    cr_assert(!is_armed(arming, 2) && !is_armed(arming, 3) && is_armed(arming, 4) &&
              is_armed(arming, 5));
}

static void work_in_turn(uint64_t sites)
{
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        step(thread, 90, OP_MUTEX_LOCK, 0x10);
        for (uint64_t i = 0; i < 100 * sites; i++)
            step(thread, 10 + i % sites, OP_STORE, 0x1000 + i % sites * 4);
        step(thread, 91, OP_MUTEX_UNLOCK, 0x10);
    }
    compute();
}

Test(sites_focus, drops_a_large_workspace_that_is_handed_over)
{
    work_in_turn(60);
    cr_assert_not(is_armed(learn(1), 10));
}

Test(sites_focus, keeps_a_small_one)
{
    work_in_turn(5);
    const struct arming *arming = learn(1);
    cr_assert(is_armed(arming, 10) && !is_armed(arming, PRIVATE_LOOP));
}

Test(sites_focus, surveys_again_now_and_then)
{
    compute();
    unsigned surveys = 0;
    for (int i = 0; i < 1000; i++)
        surveys += is_armed(learn(1), PRIVATE_LOOP);
    cr_assert(surveys > 1 && surveys < 100, "%u", surveys);
}

Test(sites_focus, a_runaway_brings_hot_sites_back)
{
    compute();
    cr_assert_not(is_armed(learn(1), PRIVATE_LOOP));
    result.totals.runaways = 1;
    cr_assert(is_armed(learn(1), PRIVATE_LOOP));
    result.totals.runaways = 0;
    cr_assert(is_armed(learn(1), PRIVATE_LOOP));
}

Test(sites_focus, thinning_bounds_a_sites_points)
{
    for (unsigned allowance = 6; allowance <= 8; allowance++) {
        uint32_t points = 0;
        for (uint64_t hits = 1; hits < 10000000; hits += 1 + thinning_skip(hits, allowance))
            points++;
        cr_assert(points > 1U << allowance && points < 4U << allowance, "%u", points);
        cr_assert_eq(thinning_skip((1U << allowance) - 1, allowance), 0);
    }
}
