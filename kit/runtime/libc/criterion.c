/* Criterion's runner has threads and processes of its own, which are not under test, and which do
 * not all survive what POSIX allows: BoxFort takes any return from a condition wait for its child's
 * end. So a program that uses Criterion is spared but for its tests, from set-up to tear-down. */
#include "criterion.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/text.h"
#include "runtime/modules/exports.h"

#include <jostle.h>
#include <sys/syscall.h>

#define SETUP "criterion_internal_test_setup"
#define TEARDOWN "criterion_internal_test_teardown"
#define INITIALIZE "criterion_initialize"

/* How struct criterion_test has begun in every release. */
struct test_names {
    const char *test;
    const char *suite;
};

static const struct test_names *running;
static bool leads_group;

void criterion_start(struct thread *self)
{
    self->spared = exports_find(SETUP, true, NULL) && exports_imported(SETUP);
}

const char *criterion_running_test(void)
{
    static char name[1024];
    if (running)
        text_format(name, sizeof name, "%s::%s", running->suite, running->test);
    return running ? name : NULL;
}

/* Criterion starts a process group, and then takes longer to find its tests and hooks than most
 * take to run. Runs share all that, and each gets its own group once it is forked. */
EXPORTED void *wrap_initialize(void) __asm__(INITIALIZE);
void *wrap_initialize(void)
{
    jostle_share_call(SYS_setpgid);
    void *tests = ((void *(*)(void))exports_find(INITIALIZE, true, NULL))();
    jostle_share_call(JOSTLE_NO_CALL);
    leads_group = true;
    return tests;
}

void criterion_run_begins(void)
{
    if (leads_group)
        KERNEL(SYS_setpgid, 0, 0);
}

static void call_next(const char *name)
{
    ((void (*)(void))exports_find(name, true, NULL))();
}

EXPORTED void wrap_test_setup(void) __asm__(SETUP);
void wrap_test_setup(void)
{
    if (this_thread)
        this_thread->spared = false;
    const struct test_names *const *current = exports_find("criterion_current_test", false, NULL);
    running = current ? *current : NULL;
    call_next(SETUP);
}

EXPORTED void wrap_test_teardown(void) __asm__(TEARDOWN);
void wrap_test_teardown(void)
{
    call_next(TEARDOWN);
    if (this_thread)
        this_thread->spared = true;
}
