#include "temporary_file.h"

#include "../common/system.h"
#include "runtime/finalizer.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct temporary_file {
    struct worker_pool *pool;
    size_t *removals;
    char *path;
    int descriptor;
};

/* The arguments and the result of one operation on a worker. */
struct request {
    struct temporary_file *file;
    const void *source;
    void *destination;
    size_t size;
    bool succeeded;
};

static const struct fiber_error operation_failed = {"a file operation failed or never ran"};

static void finish(struct request *request, bool succeeded, const char *verb)
{
    request->succeeded = succeeded;
    if (!succeeded)
        warn("cannot %s %s", verb, request->file->path);
}

static void create_file(void *argument)
{
    struct request *request = argument;
    const int descriptor = mkstemp(request->file->path);
    request->file->descriptor = descriptor;
    finish(request, descriptor >= 0 && write_fully(descriptor, request->source, request->size),
           "write");
}

static void read_file(void *argument)
{
    struct request *request = argument;
    const int descriptor = request->file->descriptor;
    finish(request,
           lseek(descriptor, 0, SEEK_SET) == 0 &&
               read_fully(descriptor, request->destination, request->size) ==
                   (ssize_t)request->size,
           "read");
}

static void remove_file(void *argument)
{
    struct request *request = argument;
    close(request->file->descriptor);
    finish(request, unlink(request->file->path) == 0, "remove");
}

static bool offload(void (*run)(void *), struct request request)
{
    worker_pool_call(request.file->pool,
                     (struct blocking_operation){.run = run, .argument = &request});
    return request.succeeded;
}

static void finalize(void *object)
{
    struct temporary_file *file = object;
    if (file->descriptor >= 0 && offload(remove_file, (struct request){.file = file}))
        ++*file->removals;
    free(file->path);
    free(file);
}

struct temporary_file *temporary_file_create(struct worker_pool *pool, const void *data,
                                             size_t size, size_t *removals)
{
    const char *directory = getenv("TMPDIR");
    struct temporary_file *file = allocate(1, sizeof *file);
    *file = (struct temporary_file){.pool = pool, .removals = removals, .descriptor = -1};
    if (asprintf(&file->path, "%s/upload-XXXXXX", directory && *directory ? directory : "/tmp") < 0)
        die("cannot name a temporary file");
    if (!offload(create_file, (struct request){.file = file, .source = data, .size = size})) {
        temporary_file_release(file);
        fiber_throw(&operation_failed);
    }
    return file;
}

void temporary_file_read(struct temporary_file *file, void *buffer, size_t size)
{
    if (!offload(read_file, (struct request){.file = file, .destination = buffer, .size = size}))
        fiber_throw(&operation_failed);
}

void temporary_file_release(struct temporary_file *file)
{
    fiber_defer_finalizer(finalize, file);
}
