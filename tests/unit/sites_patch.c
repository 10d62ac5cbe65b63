/* Patches libsites_shapes.so in this process, and runs it. */
#include "support/support.h"

#include "../targets/sites_hooks.h"
#include "protocol/operation.h"
#include "sites/arch/calls.h"
#include "sites/sites.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef long shape(void *pointer, long number);

static const struct symbol_request requests[] = {
    {SYMBOL_FIND, false, "exported_variable"}, {SYMBOL_WATCH, false, "only_returns"},
    {SYMBOL_REPLACE, false, "doubled"},        {SYMBOL_FIND, true, "constant"},
    {SYMBOL_FIND, false, "__cxa_finalize"},
};

static void *hooks;
static void *shapes;
static void *state;
static struct recording *recording;
static struct symbol_binding bindings[G_N_ELEMENTS(requests)];

static void *symbol(const char *name)
{
    void *address = dlsym(shapes, name);
    cr_assert_not_null(address, "%s", name);
    return address;
}

static long call(const char *name, void *pointer, long number)
{
    recording->access_count = 0;
    return ((shape *)symbol(name))(pointer, number);
}

static long doubled_plus_one(void *pointer, long number)
{
    return ((shape *)bindings[2].original)(pointer, number) + 1;
}

static void load(void)
{
    hooks = dlopen(target_path("libsites_hooks.so"), RTLD_NOW);
    shapes = dlopen(target_path("libsites_shapes.so"), RTLD_NOW);
    cr_assert(hooks && shapes, "%s", dlerror());
    recording = dlsym(hooks, "recording");
    bindings[2].replacement = doubled_plus_one;
}

static uintptr_t bias(void)
{
    struct link_map *map;
    cr_assert_eq(dlinfo(shapes, RTLD_DI_LINKMAP, &map), 0);
    return map->l_addr;
}

static void apply(struct arming *arming, enum patch_level level)
{
    const char *path = target_path("libsites_shapes.so");
    const struct patch_order order = {open(path, O_RDONLY),   path, false, level, requests,
                                      G_N_ELEMENTS(requests), false};
    uint32_t module;
    g_autoptr(GBytes) patch = sites_patch(arming, &order, &module, NULL);
    __typeof__(patch_apply) *apply_patch = dlsym(hooks, "patch_apply");
    cr_assert(apply_patch(g_bytes_get_data(patch, NULL), bias(), bindings, &state));
    close(order.fd);
}

static void arm_with(const char *const *filters)
{
    struct arming *arming = arming_new(filters);
    apply(arming, PATCH_CALLS);
    apply(arming, PATCH_MEMORY);
    arming_unref(arming);
}

static void arm(void)
{
    arm_with(NULL);
}

static void assert_access(unsigned index, enum operation operation, const void *address, int size)
{
    const struct access_frame *frame = &recording->accesses[index];
    cr_assert_lt(index, recording->access_count);
    cr_assert_eq(frame->operation, operation);
    cr_assert_eq(frame->address, (uintptr_t)address);
    cr_assert_eq(frame->size, size);
    cr_assert_not(frame->after);
}

TestSuite(sites_patch, .init = load);

Test(sites_patch, keeps_registers_flags_and_the_red_zone)
{
    long values[] = {1000, 20000};
    arm();
    recording->skip = 1;
    for (unsigned hit = 0; hit < 4; hit++) {
        cr_assert_eq(call("keeps_state", values, 3), 21031);
        cr_assert_eq(recording->access_count, hit % 2 ? 0 : 2);
    }
}

Test(sites_patch, reaches_each_of_adjacent_stores)
{
    long values[3] = {0};
    arm();
    call("adjacent_stores", values, 3);
    cr_assert_eq(recording->access_count, 3);
    assert_access(0, OP_STORE, values, 4);
    assert_access(1, OP_STORE, (char *)values + 5, 1);
    assert_access(2, OP_STORE, &values[2], 8);
    cr_assert_eq(recording->accesses[1].caller.pc, (uintptr_t)symbol("adjacent_stores") + 2);
    cr_assert_arr_eq(values, ((long[]){0x030000000003, 0, 3}), sizeof values);
}

Test(sites_patch, stops_before_and_after_an_atomic)
{
    long value = 5;
    arm();
    cr_assert_eq(call("fetch_and_add", &value, 2), 5);
    cr_assert_eq(value, 7);
    cr_assert_eq(recording->access_count, 2);
    assert_access(0, OP_ATOMIC, &value, 8);
    cr_assert(recording->accesses[1].after);
    cr_assert_eq(recording->accesses[1].countdown, recording->accesses[0].countdown - 1);
    cr_assert_eq(recording->accesses[1].caller.sp % 16, 8);
    cr_assert_eq(recording->accesses[1].caller.pc, recording->accesses[0].caller.pc);
}

Test(sites_patch, keeps_every_way_into_a_function)
{
    static const char *const names[] = {"between_targets", "skips_lock", "falls_through_cases"};
    static const unsigned accesses[][3] = {{1, 1, 0}, {2, 2, 2}, {4, 3, 2}};
    long expected[3][3];
    for (int i = 0; i < 9; i++)
        expected[i / 3][i % 3] = call(names[i / 3], &(long){7}, i % 3);
    arm();
    for (int i = 0; i < 9; i++) {
        cr_assert_eq(call(names[i / 3], &(long){7}, i % 3), expected[i / 3][i % 3]);
        cr_assert_eq(recording->access_count, accesses[i / 3][i % 3], "%s %d", names[i / 3], i % 3);
    }
}

Test(sites_patch, a_moved_call_returns_to_the_original_code)
{
    arm();
    cr_assert_eq(call("load_then_call", &(long){0}, (long)symbol("return_address")), 4);
    cr_assert_eq(recording->access_count, 1);
}

Test(sites_patch, tells_waits_and_updates_from_other_accesses)
{
    arm();
    call("sum_of", &(long){2}, 1);
    cr_assert(recording->accesses[0].may_spin);
    call("increment", &(long){2}, 1);
    cr_assert(recording->accesses[0].updates);
    call("adjacent_stores", &(long){2}, 1);
    cr_assert(!recording->accesses[0].may_spin && !recording->accesses[0].updates);
}

Test(sites_patch, a_countdown_passes_over_hits)
{
    arm();
    recording->skip = 9;
    cr_assert_eq(call("sum_of", &(long){2}, 100), 200);
    cr_assert_eq(recording->access_count, 10);
}

Test(sites_patch, leaves_data_and_private_accesses_alone)
{
    static const char *const names[] = {"table_in_text", "constant", "signal_return",
                                        "private_only"};
    char before[G_N_ELEMENTS(names)][15];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        memcpy(before[i], symbol(names[i]), sizeof before[i]);
    arm();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        cr_assert_arr_eq(before[i], symbol(names[i]), sizeof before[i], "%s", names[i]);
    call("private_only", NULL, 1);
    cr_assert_eq(recording->access_count, 0);
}

Test(sites_patch, redirects_system_calls)
{
    arm();
    cr_assert_eq(call("call_past_frame", NULL, SYS_getpid), getpid());
    cr_assert_eq(recording->syscall.caller.pc, (uintptr_t)symbol("call_past_frame") + 4);
    cr_assert_eq(call("call_keeping_state", NULL, SYS_getpid), getpid() + 2 * SYS_getpid + 1);
    cr_assert_eq(recording->syscall.args[3], SYS_getpid);
    cr_assert_eq(recording->syscall_count, 2);
    cr_assert_eq(recording->native_count, 0);

    recording->native = true;
    cr_assert_eq(call("call_keeping_state", NULL, SYS_getpid), getpid() + 2 * SYS_getpid + 2);
    cr_assert_eq(recording->native_count, 1);
}

Test(sites_patch, finds_watches_and_replaces_symbols)
{
    arm();
    cr_assert_eq(bindings[0].address, symbol("exported_variable"));
    cr_assert_eq(bindings[0].size, 24);
    cr_assert_null(bindings[3].address, "a library's definition was asked to be ignored");
    cr_assert_null(bindings[4].address, "it is only imported");
    call("only_returns", NULL, 42);
    cr_assert_eq(recording->function_count, 1);
    cr_assert_eq(recording->request, 1);
    cr_assert_eq(recording->function.args[1], 42);
    cr_assert_eq(call("doubled", NULL, 21), 43);
}

/* The hook's caller is the original function, and its caller is in this program. */
static void assert_unwinds(const char *name, long number)
{
    Dl_info own;
    Dl_info frame;
    memset(recording->trace, 0, sizeof recording->trace);
    call(name, &(long){0}, number);
    dladdr(assert_unwinds, &own);
    for (size_t i = 0; i + 1 < RECORDED_DEPTH; i++) {
        if (dladdr((char *)recording->trace[i] - 1, &frame) && frame.dli_saddr == symbol(name)) {
            cr_assert(dladdr(recording->trace[i + 1], &frame) && frame.dli_fbase == own.dli_fbase);
            return;
        }
    }
    cr_assert_fail("%s is not in the backtrace", name);
}

Test(sites_patch, hooks_unwind_into_the_original_code)
{
    arm();
    recording->traces = true;
    assert_unwinds("sum_of", 1);
    assert_unwinds("fetch_and_add", 1);
    assert_unwinds("call_keeping_state", SYS_getpid);
    assert_unwinds("only_returns", 0);
}

static sigjmp_buf after_fault;
static uintptr_t fault_pc;

static void on_fault(int signal G_GNUC_UNUSED, siginfo_t *info G_GNUC_UNUSED, void *context)
{
    fault_pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    siglongjmp(after_fault, 1);
}

Test(sites_patch, a_fault_maps_back_to_its_instruction)
{
    arm();
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    if (!sigsetjmp(after_fault, true))
        call("fetch_and_add", NULL, 1);
    __typeof__(patch_original_pc) *original = dlsym(hooks, "patch_original_pc");
    const uintptr_t expected = (uintptr_t)symbol("fetch_and_add") + 3;
    cr_assert_neq(fault_pc, expected);
    cr_assert_eq(original(fault_pc), expected);
    cr_assert_eq(original(expected), expected);
}

Test(sites_patch, arms_exactly_the_listed_sites)
{
    long values[3];
    const uint64_t second_store = (uintptr_t)symbol("adjacent_stores") + 2 - bias();
    struct arming *arming = arming_new(NULL);
    apply(arming, PATCH_CALLS);
    arming_set(arming, module_count(), (uint64_t[]){UINT64_MAX, second_store, second_store + 1}, 3);
    apply(arming, PATCH_MEMORY);
    arming_unref(arming);
    call("adjacent_stores", values, 3);
    cr_assert_eq(recording->access_count, 1);
    assert_access(0, OP_STORE, (char *)values + 5, 1);
}

static void assert_armed(const char *const *filters, bool sum_of, bool fetch_and_add)
{
    arm_with(filters);
    call("sum_of", &(long){0}, 1);
    cr_assert_eq(recording->access_count > 0, sum_of);
    call("fetch_and_add", &(long){0}, 1);
    cr_assert_eq(recording->access_count > 0, fetch_and_add);
}

Test(sites_patch, a_filter_removes_a_function)
{
    assert_armed(WORDS("-:sum_*"), false, true);
}

Test(sites_patch, a_filter_without_a_sign_is_all_that_is_armed)
{
    assert_armed(WORDS("libsites_*:sum_of"), true, false);
}

Test(sites_patch, the_last_filter_decides)
{
    assert_armed(WORDS("-libsites_shapes.so", "+:fetch_and_add", "-libother.so"), false, true);
    g_autoptr(GError) error = NULL;
    cr_assert_not(sites_check_filters(WORDS("-libsites*", "+:sum_of", ":sum_off"), &error));
    assert_contains(error->message, "':sum_off' names no module");
    cr_assert(sites_check_filters(WORDS("-libsites*", "+:sum_of"), NULL));
}

Test(sites_patch, suggests_similar_names)
{
    arm();
    g_auto(GStrv) names = sites_similar_symbols("fetch_and_ad", 1);
    cr_assert(g_strv_equal((const char *const *)names, WORDS("fetch_and_add")));
}
