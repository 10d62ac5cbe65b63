#include "cancel.h"

#include "runtime/arch/cpu.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

static bool is_cancelled(void)
{
    /* From the table that libc exports for debuggers. */
    static const uint32_t *field;
    if (!field)
        field = exports_find_in_libc("_thread_db_pthread_cancelhandling", NULL);
    return field && *((const char *)__builtin_thread_pointer() + field[2]) & GLIBC_CANCELLED;
}

bool cancel_ends_call(void)
{
    if (!is_cancelled())
        return false;
    struct cursor cursor = unwind_here();
    const struct module *module = NULL;
    while (unwind_step_safely(&cursor) && (module = module_at(cursor.pc)))
        if (module->role != MODULE_RUNTIME)
            return module->role == MODULE_LIBRARY && follows_cancellable_call(cursor.pc);
    return false;
}
