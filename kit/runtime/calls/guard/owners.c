#include "owners.h"

#include "guard/path_calls.h"
#include "runtime/base/real_futex.h"
#include "runtime/base/segment.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    UNKNOWN_ID = 65534,
    /* For its turn to ask. The thread that has it may have been killed. */
    MOST_NAPS = 100
};

static bool take_question(struct owner_question *question)
{
    for (int naps = 0; naps < MOST_NAPS; naps++) {
        uint32_t seen = QUESTION_FREE;
        if (__atomic_compare_exchange_n(&question->state, &seen, QUESTION_TAKEN, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return true;
        if (seen == QUESTION_REFUSED)
            break;
        futex_sleep(&question->state, seen, MILLISECOND);
    }
    return false;
}

static bool ask(long fd, uint32_t *user, uint32_t *group)
{
    struct owner_question *question = &shared->isolation.question;
    if (fd < 0 || !take_question(question))
        return false;
    question->thread = (int32_t)KERNEL(SYS_gettid);
    question->fd = (int32_t)fd;
    __atomic_store_n(&question->state, QUESTION_ASKED, __ATOMIC_RELEASE);
    futex_raise(&shared->control.attention);
    while (__atomic_load_n(&question->state, __ATOMIC_ACQUIRE) == QUESTION_ASKED)
        futex_sleep(&question->state, QUESTION_ASKED, 0);
    const bool is_known = question->is_known;
    if (is_known) {
        *user = question->user;
        *group = question->group;
    }
    __atomic_store_n(&question->state, QUESTION_FREE, __ATOMIC_RELEASE);
    return is_known;
}

static void restore(const struct path_argument *place, const long args[6], uint32_t mode,
                    uint32_t *user, uint32_t *group)
{
    if (*user != UNKNOWN_ID && *group != UNKNOWN_ID)
        return;
    const long folder = (int)argument_value(args, place->folder, AT_FDCWD);
    const char *path = (const char *)argument_value(args, place->path, 0);
    const bool has_path = path && *path, opens = has_path || folder == AT_FDCWD;
    const long fd = opens ? KERNEL(SYS_openat, folder, has_path ? path : ".",
                                   O_PATH | O_CLOEXEC | (S_ISLNK(mode) ? O_NOFOLLOW : 0))
                          : folder;
    /* Failing an answer, it is nearly always root's. */
    if (!ask(fd, user, group) && *user == UNKNOWN_ID && shared->settings.user != UNKNOWN_ID) {
        *user = 0;
        *group = *group == UNKNOWN_ID ? 0 : *group;
    }
    if (opens)
        KERNEL(SYS_close, fd);
}

void owners_restore(long number, const long args[6])
{
    const struct path_call *call = path_call(number);
    void *data = (void *)argument_value(args, call->data, 0);
    struct stat *status = data;
    struct statx *wide = data;
    if (data && call->data_kind == DATA_STAT)
        restore(call->paths, args, status->st_mode, &status->st_uid, &status->st_gid);
    else if (data && call->data_kind == DATA_STATX)
        restore(call->paths, args, wide->stx_mode, &wide->stx_uid, &wide->stx_gid);
}
