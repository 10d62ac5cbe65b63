#include "vdso.h"

#include "runtime/arch/cpu.h"
#include "runtime/core/turn.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "table.h"

static long call_as_kernel(long number, long a, long b, long c, const struct caller *caller)
{
    struct syscall_frame frame = {.rax = number, .args = {a, b, c}, .caller = *caller};
    on_syscall(&frame);
    runtime_return(caller);
    return frame.rax;
}

#define STAND_IN(name)                                         \
    static long vdso_##name(long a, long b, long c)            \
    {                                                          \
        return call_as_kernel(SYS_##name, a, b, c, &CALLER()); \
    }
STAND_IN(clock_gettime)
STAND_IN(gettimeofday)
STAND_IN(time)
STAND_IN(getcpu)

/* With a state size of all ones it asks how to allocate its state. Refused that, a caller that has
 * yet to start uses the system call. */
static long vdso_getrandom(long buffer, long size, long flags, const void *state, size_t state_size)
{
    (void)state;
    return state_size == SIZE_MAX ? -ENOSYS
                                  : call_as_kernel(SYS_getrandom, buffer, size, flags, &CALLER());
}

/* libc's own function is redirected as well: that saves a frame, and works where the vDSO cannot be
 * written, as under some debuggers. gettimeofday, time, getcpu and getrandom have wrappers. */
static int libc_clock_gettime(long clock, long time)
{
    return (int)call_as_libc(SYS_clock_gettime, clock, time, 0, &CALLER());
}

void vdso_start(void)
{
    static const struct {
        const char *name;
        const void *replacement;
    } functions[] = {{"__vdso_clock_gettime", vdso_clock_gettime},
                     {"__vdso_gettimeofday", vdso_gettimeofday},
                     {"__vdso_time", vdso_time},
                     {"__vdso_getcpu", vdso_getcpu},
                     {"__vdso_getrandom", vdso_getrandom}};
    void *function = exports_find_in_libc("clock_gettime", NULL);
    struct symbol_binding *replaced = modules_replaced(function);
    if (replaced)
        replaced->original = libc_clock_gettime;
    else if (!function || !redirect_function(function, libc_clock_gettime))
        run_abandon("cannot redirect clock_gettime; check that this machine lets a process change "
                    "its own code");
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        size_t size = 0;
        function = exports_find(functions[i].name, false, &size);
        if (function && has_room_for(REDIRECT_BYTES, function, size))
            redirect_function(function, functions[i].replacement);
    }
}
