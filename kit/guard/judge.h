/* Decides what becomes of a system call that could reach the real world. The runtime asks about
 * each call that it sees, and the keeper about those that the kernel's filter shows it, so both
 * give the same answer. Nothing here uses libc. Any thread may call it, with a judge of its own.
 *
 * Pointers in arguments are the caller's own, and readable. */
#ifndef JOSTLE_JUDGE_H
#define JOSTLE_JUDGE_H

#include "path_calls.h"
#include "walk.h"

#include <sys/un.h>

enum ruling {
    RULING_MAKE,     /* make the call as it is */
    RULING_REDIRECT, /* make it with the arguments as they are now, which point into the judge */
    RULING_ANSWER,   /* do not make it; its result is `answer` */
    RULING_STOP      /* end the run with ENDING_ISOLATE; `memory->isolation` says why */
};

struct judge {
    struct shared *memory;
    uint32_t guards;
    long answer;
    long borrowed; /* a descriptor to close after a redirected call, or -1 */
    struct sockaddr_un address;
    struct destination destinations[MAX_PATH_ARGUMENTS];
    char scratch[PATH_MAX];
    struct walker walker;
};

/* For calls of `task`, or with 0 for the caller's own. NULL if there is no memory. */
struct judge *judge_take(struct shared *memory, long task);
void judge_give_back(struct judge *judge);

static inline bool has_copies(uint32_t guards)
{
    return guards & NEED_EARLY_COPY;
}

static inline bool has_view(uint32_t guards)
{
    return guards & NEED_COPIES;
}

/* Notes why the run stops. Returns RULING_STOP. */
enum ruling judge_stop(struct shared *memory, enum need need, const char *path, long detail);

/* Whether a file that a view shows is older than the view. */
bool judge_predates_view(const struct shared *memory, const struct stat *status);

/* For a call that has a row in path_calls.h. */
enum ruling judge_files(struct judge *judge, long number, long args[6]);

/* In a view: RULING_STOP if such a call has failed in a way that the real files would not. */
enum ruling judge_view_result(struct shared *memory, long number, const long args[6], long result);

/* Tells the view that the run has mapped a descriptor. */
void judge_note_mapping(struct shared *memory, long fd);

/* The path to give the kernel for a file that the run reads. It may lie in `buffer`. */
const char *judge_actual_path(struct shared *memory, const char *path, char buffer[PATH_MAX]);

/* Rewrites a path of the copies, in place, as the run knows it. Returns its new length. */
size_t judge_disguise_path(const struct shared *memory, char *path, size_t length);

/* For an address that a socket takes or sends to, at `args[0]` with its size at `args[1]`. `folder`
 * is the caller's working folder. `is_own_port` says that the run itself serves the port. */
enum ruling judge_address(struct judge *judge, long folder, long args[2], bool binds,
                          bool is_own_port);

bool call_sends_signal(long number);
enum ruling judge_signal(struct judge *judge, long number, const long args[6]);

/* For the calls that find or make a System V object or a POSIX message queue. The second says
 * whether one may make it with these arguments, and the third whether others can find it. */
bool call_gets_ipc(long number);
bool ipc_may_be_made(long number, const long args[6]);
bool ipc_has_name(long number, const long args[6]);

/* What such a call needs of `guards`, or 0. */
enum need ipc_need(uint32_t guards, long number, const long args[6]);

/* Notes an object that the run has made, so that it is removed. `name` is that of a message queue,
 * and otherwise unused. There must be room. */
void ipc_note(struct shared *memory, long number, long id, const char *name);

#endif
