/* Takes control of a program. The library is linked with -z initfirst, so this runs before every
 * other constructor, libc's included. */
#include "start.h"

#include "bare.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/cpu.h"
#include "runtime/base/text.h"
#include "runtime/calls/exec.h"
#include "runtime/calls/futex/owners.h"
#include "runtime/calls/ids/ids.h"
#include "runtime/calls/io/outside.h"
#include "runtime/calls/io/timer_descriptors.h"
#include "runtime/calls/machine.h"
#include "runtime/calls/table.h"
#include "runtime/calls/vdso.h"
#include "runtime/core/choice.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/guests.h"
#include "runtime/core/injection.h"
#include "runtime/core/signals.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/entry/entry.h"
#include "runtime/glibc/rseq.h"
#include "runtime/libc/criterion.h"
#include "runtime/libc/sanitizer.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/go_code.h"
#include "runtime/modules/modules.h"
#include "runtime/reuse/warm.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <unistd.h>

static long map_shared(uint64_t id)
{
    const long address = KERNEL(SYS_shmat, id, NULL, 0);
    const struct forwarding *forwarding = (const struct forwarding *)address;
    if (kernel_failed(address) || forwarding->magic != FORWARDING_MAGIC)
        return address;
    const long fd = KERNEL(SYS_open, forwarding->path, O_RDWR | O_CLOEXEC);
    const long file =
        KERNEL(SYS_mmap, NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    KERNEL(SYS_close, fd);
    KERNEL(SYS_shmdt, address);
    return file;
}

static bool attach(char **environment, uint32_t *index)
{
    const char *value = NULL;
    for (; *environment && !value; environment++)
        value = text_after(*environment, RUN_VARIABLE "=");
    if (!value)
        return false;
    const uint64_t id = text_number(&value, 10);
    *index = (uint32_t)text_number(&value, 10);
    const long address = map_shared(id);
    if (kernel_failed(address) || ((struct shared *)address)->control.magic != SHARED_MAGIC)
        return false;
    if (!segment_divide((struct shared *)address)) {
        shared->control.attached = true; /* or the command would blame the target */
        run_abandon("the runtime's state does not fit its shared memory; report this as a bug");
    }
    KERNEL(SYS_madvise, address, sizeof *shared, MADV_DONTDUMP); /* a core would take gigabytes */
    mode = shared->control.free_mode ? free_mode : controlled_mode;
    return true;
}

/* A program that the target started behind the runtime's back inherits a stale variable. */
static bool is_expected(uint32_t index)
{
    if (index == FIRST_PROGRAM)
        return !shared->control.attached;
    if (index >= shared->totals.threads)
        return false;
    const struct thread *thread = &all_threads[index];
    return thread->execing && shared->processes[thread->process].pid == KERNEL(SYS_getpid);
}

/* The keeper has asked for fixed ones, which a seccomp filter may have refused. */
static bool has_random_addresses(void)
{
    char setting[8];
    const long personality = KERNEL(SYS_personality, UINT32_MAX);
    return (personality < 0 || !(personality & ADDR_NO_RANDOMIZE)) &&
           (text_read_file("/proc/sys/kernel/randomize_va_space", setting, sizeof setting) <= 0 ||
            setting[0] != '0');
}

struct thread *start_world(void)
{
    memset(shared->run_state, 0, segment_state_size());
    outside_start();
    if (has_random_addresses())
        note_once(NOTE_SUMMARY, 0,
                  "addresses differ from run to run, since personality(2) is refused here, as in "
                  "Docker; a failure that depends on them may not replay");
    shared->control.attached = true;
    shared->control.turn = mode.schedules ? 1 | TURN_INSIDE : 0;
    return thread_new(NULL, process_new(INDEX_NONE));
}

/* Of the old program, only this thread and the interval timers are left. */
static void forget_old_program(struct thread *self)
{
    struct process *process = process_of(self);
    LIST_FOR_EACH (thread, &process->threads, LINK_PROCESS)
        if (thread != self)
            thread_retire(thread);
    timers_discard(self->process, false);
    carrier_stop(self);
    if (process->shares_memory) /* the others may go on using its old numbers */
        process->memory = process->handlers = process->descriptors = self->process + MAX_PROCESSES;
    process->concurrent = process->shares_memory = false;
    self->inside = true;
    self->masked = self->shares_storage = self->has_free_sharer = false;
    self->sync_call.operation = OP_NONE;
}

/* Where libc keeps the thread's kernel id, from the table that it exports for debuggers. */
static int *find_tid(void)
{
    const uint32_t *field = exports_find_in_libc("_thread_db_pthread_tid", NULL);
    if (!field)
        run_abandon("the target does not use glibc 2.34 or later, which jostle needs");
    return (int *)((char *)__builtin_thread_pointer() + field[2]);
}

/* Some programs take a seed from these. The loader has made glibc's two secrets of them, which end
 * up all over the stacks, where a garbage collector looks at them. They can be changed only while
 * nothing has used them: before libc has started, and with no sanitizer, which may start earlier.
 */
static void replace_random_bytes(const struct thread *self, const ElfW(auxv_t) * auxv)
{
    const uint64_t seed = hash_mix(self->random, AT_RANDOM);
    const uint64_t bytes[2] = {hash_mix(seed, 1), hash_mix(seed, 2)};
    for (; auxv->a_type != AT_NULL; auxv++)
        if (auxv->a_type == AT_RANDOM)
            memcpy((void *)auxv->a_un.a_val, bytes, sizeof bytes);
    if (!environ && !exports_find("__sanitizer_set_report_path", false, NULL))
        set_glibc_secrets(bytes[0], bytes[1]);
}

static void arrive(struct thread *self)
{
    timer_descriptors_after_exec();
    exec_arrive(self);
    futex_task_died(self); /* exec abandons robust locks as an exit does */
}

/* Its threads would run behind the scheduler's back. The search is in doubt by now, so only a child
 * need go on, for its parent's sake: the keeper takes the turn, and it runs freely. */
static void let_go(struct thread *self)
{
    if (this_process == 0)
        KERNEL(SYS_exit_group, 0);
    shared->control.escaping = true;
    runtime_leave(self);
    this_thread = NULL;
}

__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
    uint32_t index = 0;
    if (!attach(environment, &index)) {
        bare_start(argc, argv, environment);
        return;
    }
    if (!is_expected(index)) {
        KERNEL(SYS_munmap, shared, sizeof *shared);
        shared = NULL;
        return;
    }
    struct thread *self = index == FIRST_PROGRAM ? start_world() : &all_threads[index];
    entry_start(argv, environment);
    forget_old_program(self);
    this_thread = self;
    this_process = self->process;
    struct process_record *record = &shared->processes[this_process];
    record->pid = record_of(self)->tid = (int32_t)KERNEL(SYS_getpid);
    text_format(record->program, sizeof record->program, "%s", argc ? text_base_name(argv[0]) : "");
    self->clear_tid = modules_entered ? NULL : find_tid();
    if (exports_imported("jostle_hook_start"))
        choice_set_searching(false);
    criterion_start(self);

    char **end = environment;
    while (*end)
        end++;
    replace_random_bytes(self, (const ElfW(auxv_t) *)(end + 1));
    syscalls_start();
    ids_start();
    signals_start(self);
    injection_start();
    modules_start(self, (const ElfW(auxv_t) *)(end + 1));
    if (modules_entered) {
        entry_load(self);
    } else if (mode.schedules) {
        patch_begin_writes();
        vdso_start();
        rseq_start(machine_cpu(self));
        patch_end_writes();
    }
    sanitizer_start();
    if (index == FIRST_PROGRAM && shared->control.warm_point == WARM_AT_LOAD)
        warm_serve(self);
    else if (index != FIRST_PROGRAM)
        arrive(self);
    if (go_code_is_unpatched() && mode.schedules)
        let_go(self);
    else
        runtime_leave(self);
}
