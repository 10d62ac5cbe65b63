#include "sanitizer.h"

#include "leaks.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/cpu.h"
#include "runtime/base/text.h"
#include "runtime/core/ending.h"
#include "runtime/core/turn.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/go_code.h"
#include "runtime/modules/modules.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_OPTIONS = 1024 };

static const struct {
    const char *function;
    const char *options;
    bool is_for_leaks;
} defaults[] = {
    {"__asan_default_options", "verify_asan_link_order=0:detect_stack_use_after_return=1", false},
    {"__tsan_default_options", "atexit_sleep_ms=0", false},
    {"__ubsan_default_options", "halt_on_error=1:print_stacktrace=1", false},
    /* The quick way to take a stack needs frame pointers, which few builds have. */
    {"__lsan_default_options", "fast_unwind_on_malloc=0:malloc_context_size=12", true},
};

static const char *const headlines[] = {
    "ERROR: AddressSanitizer",           "ERROR: LeakSanitizer",
    "WARNING: ThreadSanitizer",          "ERROR: ThreadSanitizer",
    "WARNING: MemorySanitizer",          "runtime error:",
    "ERROR: UndefinedBehaviorSanitizer", "WARNING: DATA RACE"};

static struct thread *reporter;

/* While LeakSanitizer's tracer has the other threads stopped, this one yields until it is done. How
 * often is up to the kernel, so those yields must not be preemption points. */
static struct thread *leak_checker;

/* See sanitizer_expect_report. */
static struct thread *expected_reporter;
static uintptr_t expected_pc;

void sanitizer_expect_report(uintptr_t pc)
{
    if (!expected_reporter || go_code_at(expected_pc) != GO_OWN)
        expected_pc = pc;
    expected_reporter = this_thread;
}

void sanitizer_start(void)
{
    static char options[COUNT_OF(defaults)][MAX_OPTIONS];
    for (size_t i = 0; i < COUNT_OF(defaults); i++) {
        size_t size = 0;
        const char *(*function)(void) =
            (const char *(*)(void))exports_find(defaults[i].function, false, &size);
        if (!function || (defaults[i].is_for_leaks && !shared->settings.leaks) ||
            !has_room_for(RETURN_BYTES, (void *)function, size))
            continue;
        text_format(options[i], MAX_OPTIONS, "%s:%s", defaults[i].options, function());
        make_function_return((void *)function, options[i]);
    }
    leaks_start();
}

bool sanitizer_is_reporting(void)
{
    return this_thread && (reporter == this_thread || expected_reporter == this_thread ||
                           leak_checker == this_thread);
}

static const char *find_text(const char *text, size_t length, const char *part)
{
    const size_t size = strlen(part);
    for (size_t at = 0; at + size <= length; at++)
        if (memcmp(text + at, part, size) == 0)
            return text + at;
    return NULL;
}

/* Of the words that name the kind of error, which end at the first number or remark. */
static uint32_t digest_headline(const char *text, const char *end)
{
    uint64_t digest = 0;
    for (; text < end && *text != '\n' && *text != '(' && (*text < '0' || *text > '9'); text++)
        digest = hash_mix(digest, (unsigned char)*text);
    return (uint32_t)digest;
}

static void begin_report(struct thread *self, const char *text, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(headlines) && !reporter; i++) {
        const char *headline = find_text(text, length, headlines[i]);
        if (!headline)
            continue;
        reporter = self;
        run_blame(self);
        if (expected_reporter) { /* the detector runs on another stack than the goroutine's */
            shared->totals.crash_site = module_site(module_at(expected_pc), expected_pc);
            shared->totals.crash_digest = (uint32_t)site_address(shared->totals.crash_site);
        }
        shared->totals.crash_digest ^= digest_headline(headline, text + length);
        shared->totals.ending = ENDING_SANITIZER;
        shared->totals.leaked =
            shared->settings.leaks && find_text(text, length, "detected memory leaks");
        /* Only a finding needs the rest, and symbolizing it is slow. */
        if (!shared->plan.traced)
            run_end(self, ENDING_SANITIZER);
    }
}

static void keep_text(const char *text, size_t length)
{
    uint32_t *used = &shared->totals.sanitizer_bytes;
    const size_t kept = least(length, MAX_SANITIZER_BYTES - *used);
    memcpy(shared->sanitizer_text + *used, text, kept);
    *used += (uint32_t)kept;
}

static bool is_pipe(long fd)
{
    return KERNEL(SYS_fcntl, fd, F_GETPIPE_SZ) > 0;
}

long sanitizer_call(const struct syscall_frame *frame)
{
    const long *args = frame->args;
    /* Made inside the runtime, so that the turn stays here while it waits for a symbolizer. */
    struct thread *entered = runtime_enter(), *self = entered ? entered : reporter;
    const char *text = (const char *)args[1];
    const bool speaks = self && self == this_thread && frame->rax == SYS_write &&
                        (args[0] == STDERR_FILENO || !is_pipe(args[0]));
    if (speaks && !reporter)
        begin_report(self, text, (size_t)args[2]);
    if (speaks && reporter) {
        keep_text(text, (size_t)args[2]);
        if (find_text(text, (size_t)args[2], expected_reporter ? "==========" : "SUMMARY: "))
            run_end(self, ENDING_SANITIZER);
        return args[2];
    }
    if (shared && shared->settings.leaks && frame->rax == SYS_prctl && args[0] == PR_SET_PTRACER)
        leak_checker = this_thread;
    else if (entered && frame->rax == SYS_wait4) /* not the tracer's own */
        leak_checker = NULL;
    if (reporter && reporter == this_thread &&
        (frame->rax == SYS_exit_group || frame->rax == SYS_tgkill) &&
        KERNEL(SYS_gettid) == record_of(self)->tid)
        run_end(self, ENDING_SANITIZER);
    const long result =
        kernel_call(frame->rax, args[0], args[1], args[2], args[3], args[4], args[5]);
    if (entered)
        runtime_leave(entered);
    return result;
}
