/* Criterion's runner has threads and processes of its own, which are not under test, and which do
 * not all survive what POSIX allows: BoxFort takes any return from a condition wait for its child's
 * end. So a program that uses Criterion is spared but for its tests, from set-up to tear-down. */
#include "criterion.h"

#include "runtime/modules/exports.h"

#define SETUP "criterion_internal_test_setup"
#define TEARDOWN "criterion_internal_test_teardown"

void criterion_start(struct thread *self)
{
    self->spared = exports_find(SETUP, true, NULL) && exports_imported(SETUP);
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
    call_next(SETUP);
}

EXPORTED void wrap_test_teardown(void) __asm__(TEARDOWN);
void wrap_test_teardown(void)
{
    call_next(TEARDOWN);
    if (this_thread)
        this_thread->spared = true;
}
