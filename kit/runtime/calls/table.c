#include "table.h"

#include "runtime/core/turn.h"
#include "runtime/modules/libc_functions.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

#include <fcntl.h>

enum { MAX_SYSCALL = 512 };

extern const struct syscall_row __start_jostle_syscalls[];
extern const struct syscall_row __stop_jostle_syscalls[];

static uint16_t positions[MAX_SYSCALL]; /* in the section, plus 1 */
static uintptr_t syscall_function;
static size_t syscall_function_size;

/* For the tests, which load the library to make cases from its rows. NULL past the last. */
EXPORTED const struct syscall_row *jostle_syscall_row(size_t index);
const struct syscall_row *jostle_syscall_row(size_t index)
{
    const size_t count = ((uintptr_t)__stop_jostle_syscalls - (uintptr_t)__start_jostle_syscalls) /
                         sizeof(struct syscall_row);
    return index < count ? &__start_jostle_syscalls[index] : NULL;
}

void syscalls_start(void)
{
    const struct syscall_row *row = NULL;
    for (uint16_t i = 0; (row = jostle_syscall_row(i)); i++)
        if (row->name)
            positions[row->number] = i + 1;
}

void syscalls_note_libc(void)
{
    if (!syscall_function)
        syscall_function = (uintptr_t)libc_find("syscall", &syscall_function_size);
}

const struct syscall_row *syscall_row(long number)
{
    static const struct syscall_row unknown = {0};
    return number >= 0 && number < MAX_SYSCALL && positions[number]
               ? &__start_jostle_syscalls[positions[number] - 1]
               : &unknown;
}

long syscall_open_flags(long number, const long args[6])
{
    return number == SYS_openat2 && !is_readable((const void *)args[2])
               ? O_RDONLY
               : (int)path_call_open_flags(number, args);
}

bool syscall_only_reads(long number, const long args[6])
{
    return path_call(number)->paths[0].use == PATH_OPENS &&
           (syscall_open_flags(number, args) & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

long call_make(struct call *call)
{
    return runtime_call(call->self, call->number, call->args);
}

bool call_is_raw(const struct call *call)
{
    const uintptr_t pc = call->caller->pc;
    return pc - syscall_function < syscall_function_size || !module_is_plumbing(module_at(pc), pc);
}

void call_locate(struct call *call, uint32_t operation)
{
    call->step.operation = operation;
    if (call->step.site != SITE_NONE)
        return;
    call->step.site = unwind_site(call->caller);
    if (call->step.site == 0) { /* perhaps a library that the loader did not announce */
        modules_scan(call->self);
        call->step.site = unwind_site(call->caller);
    }
    call->self->call_in_libc = true;
}

long call_as_libc(long number, long a, long b, long c, const struct caller *caller)
{
    struct syscall_frame frame = {.rax = number, .args = {a, b, c}, .caller = *caller};
    on_syscall(&frame);
    if (kernel_failed(frame.rax)) {
        errno = (int)-frame.rax;
        frame.rax = -1;
    }
    runtime_return(caller);
    return frame.rax;
}
