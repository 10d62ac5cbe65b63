/* A call fails for want of a resource, with an error that its manual page lists. */
#include <errno.h>
#include <jostle.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *start(void);
static void on_call(struct jostle_event *event);

JOSTLE_INJECTOR(fail) = {
    .abi = JOSTLE_ABI,
    .name = "fail",
    .summary = "each call in turn returns a resource error; a clean error exit passes",
    .tier = JOSTLE_BY_NAME,
    .options =
        (const struct jostle_option[]){
            {"call", JOSTLE_TEXT, "only calls of this kind (all but malloc)",
             "open|read|write|fsync|truncate|mkdir|rename|link|pipe|dup|eventfd|epoll|timer|"
             "socket|accept|fork|pthread_create|mmap|malloc"},
            {"path", JOSTLE_TEXT, "only calls on a file whose path has this text in it", NULL},
            {"function", JOSTLE_SYMBOL, "only calls made while this function is running", NULL},
            {0},
        },
    .events = JOSTLE_CALL,
    .sweeps = true,
    .excuses_exit = true,
    .start = start,
    .on_event = on_call,
};

static const struct jostle_shortage no_memory = {"malloc", "ENOMEM", ENOMEM};

static const char *wanted_kind, *wanted_path;
static const struct jostle_symbol *wanted_function;

static bool contains(const char *text, const char *part)
{
    for (; text && *text; text++)
        if (strncmp(text, part, strlen(part)) == 0)
            return true;
    return false;
}

static bool is_on_wanted_path(const struct jostle_event *event)
{
    if (event->descriptor != JOSTLE_FILE)
        return contains(event->path, wanted_path);
    static char link[] = "/proc/self/fd/0000000000", path[PATH_MAX];
    char *digit = link + strlen("/proc/self/fd/");
    const unsigned fd = (unsigned)event->args[0];
    for (unsigned unit = 1000000000; unit > 0; unit /= 10)
        if (fd >= unit || unit == 1)
            *digit++ = (char)('0' + fd / unit % 10);
    *digit = '\0';
    const int saved = errno;
    const long length = syscall(SYS_readlink, link, path, sizeof path - 1);
    errno = saved;
    path[length < 0 ? 0 : length] = '\0';
    return contains(path, wanted_path);
}

static bool fires(const struct jostle_shortage *shortage)
{
    if ((wanted_function && !jostle_depth(wanted_function)) || !jostle_choose(&fail, 2))
        return false;
    jostle_describe("has its %s fail with %s", shortage->kind, shortage->error_name);
    return true;
}

static void on_call(struct jostle_event *event)
{
    const struct jostle_shortage *shortage = event->shortage;
    if (!shortage || (wanted_kind && strcmp(wanted_kind, shortage->kind) != 0))
        return;
    /* Standard error is left to carry the program's complaint. */
    if (event->descriptor == JOSTLE_FILE && event->args[0] == STDERR_FILENO)
        return;
    if ((!wanted_path || is_on_wanted_path(event)) && fires(shortage))
        event->error = shortage->error;
}

/* The allocator asks the kernel too rarely for a failed mmap to stand in for it. */

static const struct jostle_symbol *real_malloc, *real_calloc, *real_realloc;

static bool is_out_of_memory(void)
{
    if (!fires(&no_memory))
        return false;
    errno = ENOMEM;
    return true;
}

static void *failing_malloc(size_t size)
{
    return is_out_of_memory() ? NULL : ((void *(*)(size_t))real_malloc->original)(size);
}

static void *failing_calloc(size_t count, size_t size)
{
    return is_out_of_memory() ? NULL
                              : ((void *(*)(size_t, size_t))real_calloc->original)(count, size);
}

static void *failing_realloc(void *old, size_t size)
{
    return size && is_out_of_memory()
               ? NULL
               : ((void *(*)(void *, size_t))real_realloc->original)(old, size);
}

static const char *start(void)
{
    wanted_kind = jostle_option(&fail, "call");
    wanted_path = jostle_option(&fail, "path");
    if (jostle_option(&fail, "function"))
        wanted_function = jostle_find(jostle_option(&fail, "function"));
    if (!wanted_kind || strcmp(wanted_kind, no_memory.kind) != 0)
        return NULL;
    real_malloc = jostle_replace("malloc", failing_malloc);
    real_calloc = jostle_replace("calloc", failing_calloc);
    real_realloc = jostle_replace("realloc", failing_realloc);
    return wanted_path ? "malloc has no path; leave out path=" : NULL;
}
