#include "judge.h"

#include "paths.h"

#include <sys/mman.h>

/* Too large for a fiber's stack. A mapping would move the target's own, so it is the second choice.
 */
static struct judge first;
static bool first_is_taken;

struct judge *judge_take(struct shared *memory, long task)
{
    struct judge *judge = &first;
    if (__atomic_exchange_n(&first_is_taken, true, __ATOMIC_ACQUIRE)) {
        const long address = KERNEL(SYS_mmap, NULL, sizeof *judge, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (kernel_failed(address))
            return NULL;
        judge = (struct judge *)address;
    }
    judge->memory = judge->walker.memory = judge->walker.copier.memory = memory;
    judge->guards = memory->control.guards;
    judge->borrowed = -1;
    judge->walker.has_copies = has_copies(judge->guards);
    judge->walker.task = task;
    return judge;
}

void judge_give_back(struct judge *judge)
{
    if (judge->borrowed >= 0)
        KERNEL(SYS_close, judge->borrowed);
    if (judge == &first)
        __atomic_store_n(&first_is_taken, false, __ATOMIC_RELEASE);
    else
        KERNEL(SYS_munmap, judge, sizeof *judge);
}

enum ruling judge_stop(struct shared *memory, enum need need, const char *path, long detail)
{
    struct isolation_state *state = &memory->isolation;
    /* Other tasks may go on for a moment, and the first reason is the one that counts. */
    uint32_t none = 0;
    if (__atomic_compare_exchange_n(&state->need, &none, need, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
        state->detail = (int32_t)detail;
        if (!path_set(state->path, path))
            path_set(state->path, "");
    }
    return RULING_STOP;
}

bool judge_predates_view(const struct shared *memory, const struct stat *status)
{
    const struct timespec *start = &memory->isolation.started, *changed = &status->st_ctim;
    return changed->tv_sec != start->tv_sec ? changed->tv_sec < start->tv_sec
                                            : changed->tv_nsec < start->tv_nsec;
}

const char *judge_actual_path(struct shared *memory, const char *path, char buffer[PATH_MAX])
{
    struct judge *judge = has_copies(memory->control.guards) ? judge_take(memory, 0) : NULL;
    if (!judge)
        return path;
    long args[6] = {(long)path};
    if (judge_files(judge, SYS_execve, args) == RULING_REDIRECT &&
        path_set(buffer, (const char *)args[0]))
        path = buffer;
    judge_give_back(judge);
    return path;
}

size_t judge_disguise_path(const struct shared *memory, char *path, size_t length)
{
    const size_t root = strlen(memory->isolation.copies);
    if (!root || length <= root || memcmp(path, memory->isolation.copies, root) != 0 ||
        path[root] != '/')
        return length;
    memmove(path, path + root, length - root);
    return length - root;
}
