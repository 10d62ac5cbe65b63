#include "exec.h"

#include "guard/paths.h"
#include "protocol/executable.h"
#include "runtime/base/text.h"
#include "runtime/core/begin.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "table.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

/* The added entries go last: the program to enter, if any, LD_PRELOAD, and the run. The loader
 * takes the last LD_PRELOAD, so the target's own can stay. */
enum { ADDED_ENTRIES = 3, RUN_ENTRY_BYTES = 64 };

static struct {
    char **entries;
    size_t size;
} built;

void exec_release_environment(void)
{
    if (built.entries)
        KERNEL(SYS_munmap, built.entries, built.size);
    built.entries = NULL;
}

bool exec_added_entry(char *const *entry)
{
    return text_after(entry[0], RUN_VARIABLE "=") || text_after(entry[0], PROGRAM_VARIABLE "=") ||
           (text_after(entry[0], PRELOAD) && entry[1] && text_after(entry[1], RUN_VARIABLE "="));
}

/* `entered` is the program that the starter is to enter, or NULL. The target's own preloads are for
 * that program's loader alone. */
static char **build_environment(char *const *given, const struct thread *thread, bool controlled,
                                const char *entered)
{
    size_t count = 0;
    const char *theirs = "";
    for (; given && given[count]; count++)
        if (!entered && text_after(given[count], PRELOAD) && !exec_added_entry(&given[count]))
            theirs = text_after(given[count], PRELOAD);
    const size_t table_size = (count + ADDED_ENTRIES + 1) * sizeof(char *);
    const size_t preload_size =
        sizeof PRELOAD + strlen(shared->settings.preload) + strlen(theirs) + 1;
    const size_t program_size = entered ? sizeof PROGRAM_VARIABLE "=" + strlen(entered) : 0;
    built.size = table_size + program_size + preload_size + RUN_ENTRY_BYTES;
    const long memory = KERNEL(SYS_mmap, NULL, built.size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (kernel_failed(memory))
        return NULL;
    char **entry = built.entries = (char **)memory;
    for (size_t i = 0; i < count; i++)
        if (!exec_added_entry(&given[i]))
            *entry++ = given[i];
    if (entered) {
        *entry = (char *)memory + table_size;
        text_format(*entry++, program_size, PROGRAM_VARIABLE "=%s", entered);
    }
    if (controlled) {
        entry[0] = (char *)memory + table_size + program_size;
        entry[1] = entry[0] + preload_size;
        text_format(entry[0], preload_size, PRELOAD "%s:%s", shared->settings.preload, theirs);
        text_format(entry[1], RUN_ENTRY_BYTES, RUN_VARIABLE "=%010d%010u", shared->settings.segment,
                    thread->index);
    }
    return built.entries;
}

/* A program that has changed its user, or runs another jostle, cannot join this run. */
static enum executable_kind inspect(long number, const long args[6])
{
    char by_descriptor[32];
    const bool at = number == SYS_execveat;
    const char *path = (const char *)args[at];
    if (!is_readable(path))
        return EXECUTABLE_PRELOADED;
    if (at && !*path) {
        text_format(by_descriptor, sizeof by_descriptor, "/proc/self/fd/%d", (int)args[0]);
        path = by_descriptor;
    }
    if (KERNEL(SYS_geteuid) != shared->settings.user)
        return EXECUTABLE_SETUID;
    const enum executable_kind kind = executable_inspect(at ? (int)args[0] : AT_FDCWD, path);
    /* After chroot the starter is out of sight, and a static program runs without it. */
    return kind == EXECUTABLE_ENTERED && (!edition_has(SINCE_ENTERED_CHILDREN) ||
                                          KERNEL(SYS_access, shared->settings.starter, X_OK) != 0)
               ? EXECUTABLE_NAMELESS
               : kind;
}

bool exec_can_control(long number, const long args[6])
{
    return executable_is_controllable(inspect(number, args));
}

/* A path that will still lead to the program after exec, which closes descriptors and changes what
 * /proc shows. */
static const char *lasting_path(long number, const long args[6])
{
    static char resolved[PATH_MAX];
    const bool at = number == SYS_execveat;
    const long folder = at ? (int)args[0] : AT_FDCWD;
    const char *path = (const char *)args[at];
    if (*path == '/' ? !text_after(path, "/proc/") && !text_after(path, "/dev/fd/")
                     : folder == AT_FDCWD)
        return path;
    const long fd = *path ? KERNEL(SYS_openat, folder, path, O_PATH | O_CLOEXEC) : folder;
    const bool found = path_of_descriptor(fd, resolved) >= 0;
    if (*path)
        KERNEL(SYS_close, fd);
    return found ? resolved : path;
}

/* The kernel refuses to execute a file that is open for writing, but sees only the starter. It
 * refuses a lease for the same reason, though a network's file system may refuse one for any. */
static bool has_writer(const char *path)
{
    struct statfs system = {0};
    const long fd = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    KERNEL(SYS_fcntl, fd, F_SETSIG, SIGURG); /* by default, a writer's coming would be fatal */
    const bool is_refused = KERNEL(SYS_fcntl, fd, F_SETLEASE, F_RDLCK) == -EAGAIN &&
                            KERNEL(SYS_fstatfs, fd, &system) == 0;
    KERNEL(SYS_close, fd);
    return is_refused && system.f_type != NFS_SUPER_MAGIC && system.f_type != CIFS_SUPER_MAGIC &&
           system.f_type != SMB2_SUPER_MAGIC;
}

long exec_perform(struct thread *thread, long number, const long args[6])
{
    const bool at = number == SYS_execveat;
    const enum executable_kind kind = inspect(number, args);
    const bool controlled = executable_is_controllable(kind);
    const char *entered = kind == EXECUTABLE_ENTERED ? lasting_path(number, args) : NULL;
    if (entered && has_writer(entered))
        return -ETXTBSY;
    long changed[6];
    memcpy(changed, args, sizeof changed);
    changed[2 + at] =
        (long)build_environment((char *const *)args[2 + at], thread, controlled, entered);
    if (!changed[2 + at])
        return -ENOMEM;
    if (entered)
        changed[at] = (long)shared->settings.starter;
    struct process_record *record = &shared->processes[thread->process];
    const struct process_record before = *record;
    record->pid = (int32_t)KERNEL(SYS_getpid);
    record->controlled = thread->execing = controlled;
    if (!controlled)
        text_format(record->program, sizeof record->program, "%s",
                    text_base_name((const char *)args[at]));
    long result = 0;
    if (controlled || thread->spawned) {
        shared->control.execing = !thread->spawned;
        result = KERNEL(number, changed[0], changed[1], changed[2], changed[3], changed[4]);
        shared->control.execing = false;
    } else {
        /* Nothing will be left here to pass the turn on, so the keeper does it. */
        shared->control.escaping = true;
        result = runtime_call(thread, number, changed);
        shared->control.escaping = false;
    }
    *record = before;
    thread->execing = false;
    exec_release_environment();
    return result;
}

void exec_arrive(struct thread *self)
{
    runtime_mask(self);
    shared->control.execing = false;
    __atomic_store_n(&self->execing, 0, __ATOMIC_RELEASE);
    if (self->spawned) {
        self->spawned = false;
        KERNEL(SYS_futex, &self->execing, FUTEX_WAKE, 1);
        lifetime_first_turn(self);
    } else {
        wait_look(self, CHANNEL_ALL); /* exec has closed descriptors */
    }
}

static long exec_call(struct call *call)
{
    struct thread *self = call->self;
    if (!exec_can_control(call->number, call->args))
        run_begin(self);
    /* The new program inherits the signal mask, so it must be the target's own. */
    runtime_leave(self);
    runtime_enter();
    return exec_perform(self, call->number, call->args);
}

SYSCALLS(exec_calls) = {
    SYSCALL(execve, exec_call, OP_EXEC,
            CALL_SHAREABLE | CALL_POINTS | CALL_IN_FREE_MODE | CALL_FROM_SANITIZER),
    SYSCALL(execveat, exec_call, OP_EXEC, CALL_SHAREABLE | CALL_POINTS | CALL_IN_FREE_MODE),
};

/* The entries move to the front and are skipped, since some programs expect the auxiliary vector
 * just past the end. A table that a constructor has had libc allocate must keep its start. */
static void hide_entries(char **initial)
{
    size_t kept = 0, count = 0;
    for (; environ && environ[count]; count++)
        if (!exec_added_entry(&environ[count]))
            environ[kept++] = environ[count];
    if (environ == initial) {
        memmove(environ + count - kept, environ, kept * sizeof *environ);
        environ += count - kept;
    } else if (environ) {
        environ[kept] = NULL;
    }
}

typedef int start_function(void *, int, char **, void *, void *, void *, void *);

EXPORTED start_function wrap_start_main __asm__("__libc_start_main");
int wrap_start_main(void *main, int argc, char **argv, void *a, void *b, void *c, void *d)
{
    if (shared && !modules_entered)
        hide_entries(argv + argc + 1);
    start_function *next = (start_function *)exports_find("__libc_start_main", true, NULL);
    return next(main, argc, argv, a, b, c, d);
}
