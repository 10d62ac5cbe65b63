#include "pool.h"

#include "../common/lasting.h"
#include "api.h"

#include <string.h>

/* Where libuv 1.x, whose layouts are fixed, keeps the struct uv__work of a request. Its first word
 * is the function that a thread of the pool calls. */
enum { WORK_IN_FILE_REQUEST = 336, WORK_IN_WORK_REQUEST = 88 };

enum { JOB_BUCKETS = 256, MOST_ARGUMENTS = 7 };

enum { PART_START = 1, PART_FINISH, PART_DIRECT };

/* When a call that is made at once, with no callback, is given its line. V8 may make some of them
 * where its stack cannot be taken, as in a collection, and taking it would spoil a `double`. */
enum direct { NEVER, ALWAYS, WITHOUT_LOOP };

/* The name, the place of the callback among the integer arguments, and `enum direct`. */
#define FILE_CALLS(X)            \
    X(access, 4, ALWAYS)         \
    X(chmod, 4, ALWAYS)          \
    X(close, 3, NEVER)           \
    X(copyfile, 5, ALWAYS)       \
    X(fdatasync, 3, NEVER)       \
    X(fstat, 3, NEVER)           \
    X(fsync, 3, NEVER)           \
    X(ftruncate, 4, ALWAYS)      \
    X(futime, 3, NEVER)          \
    X(link, 4, ALWAYS)           \
    X(lstat, 3, WITHOUT_LOOP)    \
    X(mkdir, 4, ALWAYS)          \
    X(mkdtemp, 3, ALWAYS)        \
    X(open, 5, WITHOUT_LOOP)     \
    X(opendir, 3, ALWAYS)        \
    X(read, 6, NEVER)            \
    X(readdir, 3, NEVER)         \
    X(readlink, 3, WITHOUT_LOOP) \
    X(realpath, 3, WITHOUT_LOOP) \
    X(rename, 4, ALWAYS)         \
    X(rmdir, 3, ALWAYS)          \
    X(scandir, 4, ALWAYS)        \
    X(stat, 3, WITHOUT_LOOP)     \
    X(symlink, 5, ALWAYS)        \
    X(unlink, 3, ALWAYS)         \
    X(utime, 3, NEVER)           \
    X(write, 6, NEVER)

typedef int request_function(long, long, long, long, long, long, long);
typedef void work_function(void *work);

struct request_kind {
    const char *name;
    size_t callback;
    enum direct direct;
    size_t work;
    const struct jostle_symbol *symbol;
};

struct job {
    work_function **work;
    work_function *original;
    const void *loop;
    const struct call_stack *stack;
    uint64_t kind;
    struct job *next;
};

static struct job *jobs[JOB_BUCKETS], *spare_jobs;

/* The link that leads to the job for `work`, or the NULL at the end of its chain. */
static struct job **find_job(const void *work)
{
    struct job **link = &jobs[(uintptr_t)work / sizeof(void *) % JOB_BUCKETS];
    while (*link && (*link)->work != work)
        link = &(*link)->next;
    return link;
}

static void run_job(void *work)
{
    struct job **link = find_job(work), *found = *link;
    if (!found)
        jostle_give_up("a request of libuv's was moved while it was queued; try --no-inject node");
    const struct job job = *found;
    *link = found->next;
    found->next = spare_jobs;
    spare_jobs = found;
    jostle_set_duty(JOSTLE_APPLICATION);
    jostle_name_thread("libuv's pool");
    node_act(&(struct jostle_action){.kind = JOSTLE_LINE}, job.stack, job.kind + PART_START);
    job.original(work);
    struct jostle_action finish = {
        .kind = JOSTLE_PUT, .object = (uintptr_t)job.loop, .name = "finished operations"};
    node_act(&finish, job.stack, job.kind + PART_FINISH);
    finish.is_passing = true;
    jostle_acted(&finish, true);
    node_self()->doing = NULL;
    call_stack_leave();
    /* Waking the loop would conflict with every use of a descriptor, and adds no order. */
    jostle_set_duty(JOSTLE_UNSEEN);
}

/* The request has only been queued: no thread of the pool has had the turn since. A job that was
 * cancelled is still listed, and serves again. */
static void adopt(work_function **work, const void *loop, uint64_t kind)
{
    const struct call_stack *stack = node_stack();
    if (!*work || *work == run_job)
        return;
    struct job **link = find_job(work);
    if (!*link) {
        *link = spare_jobs ? spare_jobs : lasting_zeros(sizeof **link);
        spare_jobs = (*link)->next;
        (*link)->next = NULL;
    }
    **link = (struct job){work, *work, loop, stack, kind, (*link)->next};
    *work = run_job;
}

static bool loads_module(const struct call_stack *stack)
{
    static const char loader[] = "<node>/internal/modules/";
    for (; stack && stack != call_stack_own(stack); stack = stack->caller)
        if (strncmp(stack->path, loader, sizeof loader - 1) == 0)
            return true;
    return !stack;
}

static int submit(const struct request_kind *kind, const long args[MOST_ARGUMENTS])
{
    struct node_thread *self = node_self();
    const uint64_t name = hash_text(0, kind->name) << 2;
    const bool is_queued = args[kind->callback] != 0;
    work_function **work = (work_function **)(args[1] + (long)kind->work);
    if (self->env && is_queued) {
        *work = NULL; /* as it stays if the kernel does the work, by io_uring */
    } else if (self->env &&
               (kind->direct == ALWAYS || (kind->direct == WITHOUT_LOOP && !args[0]))) {
        const struct call_stack *stack = node_stack();
        if (!loads_module(stack)) {
            node_start_searching();
            node_act(&(struct jostle_action){.is_passing = true}, stack, name + PART_DIRECT);
        }
    }
    const int result = ((request_function *)kind->symbol->original)(
        args[0], args[1], args[2], args[3], args[4], args[5], args[6]);
    if (self->env && is_queued && result == 0)
        adopt(work, (const void *)args[0], name);
    if (self->env) {
        self->doing = NULL;
        call_stack_leave();
    }
    return result;
}

/* A `double` passes through in its register, which this code never touches. */
#define REQUEST(id, ...)                                                              \
    static struct request_kind id##_kind = {__VA_ARGS__, NULL};                       \
    static int submit_##id(long a, long b, long c, long d, long e, long f, long g)    \
    {                                                                                 \
        return submit(&id##_kind, (const long[MOST_ARGUMENTS]){a, b, c, d, e, f, g}); \
    }
#define X(id, callback, direct) REQUEST(id, "uv_fs_" #id, callback, direct, WORK_IN_FILE_REQUEST)
FILE_CALLS(X)
#undef X
REQUEST(work, "uv_queue_work", 2, NEVER, WORK_IN_WORK_REQUEST)

void pool_enlist(void)
{
#define X(id, ...) id##_kind.symbol = jostle_replace(id##_kind.name, (void *)submit_##id);
    FILE_CALLS(X)
    X(work, )
#undef X
}
