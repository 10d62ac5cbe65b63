#include "cancel.h"

#include "kind.h"
#include "runtime/arch/cpu.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

/* Of the call in hand, if musl has made it and it is a cancellation point. */
static __thread const int *musl_flag;

const int *cancel_begin_call(const struct caller *caller)
{
    const int *outer = musl_flag;
    if (libc_kind == LIBC_MUSL)
        musl_flag = musl_cancel_flag(caller->pc, caller->sp);
    return outer;
}

void cancel_end_call(const int *outer)
{
    musl_flag = outer;
}

static bool is_cancelled(void)
{
    /* From the table that libc exports for debuggers. */
    static const uint32_t *field;
    if (!field)
        field = exports_find_in_libc("_thread_db_pthread_cancelhandling", NULL);
    return field && *(libc_thread_descriptor() + field[2]) & GLIBC_CANCELLED;
}

bool cancel_ends_call(void)
{
    if (libc_kind != LIBC_GLIBC)
        return musl_flag && *musl_flag;
    if (!is_cancelled())
        return false;
    struct cursor cursor = unwind_here();
    const struct module *module = NULL;
    while (unwind_step_safely(&cursor) && (module = module_at(cursor.pc)))
        if (module->role != MODULE_RUNTIME)
            return (module->role == MODULE_LIBRARY || modules_entered) &&
                   follows_cancellable_call(cursor.pc);
    return false;
}
