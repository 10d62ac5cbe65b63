/*
 * An upload server in one process. Client fibers send uploads down pipes; handler fibers spool
 * each to a temporary file, read it back, and leave the file to its finalizer.
 */
#include "../common/system.h"
#include "runtime/event_loop.h"
#include "runtime/finalizer.h"
#include "temporary_file.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    CONNECTIONS = 2,
    UPLOADS_PER_CONNECTION = 3,
    UPLOADS = CONNECTIONS * UPLOADS_PER_CONNECTION,
    UPLOAD_SIZE = 256,
};

static const char usage[] = "usage: fiber-pool [--variant buggy|half-fixed|fixed] [--workers N]";

struct settings {
    enum variant variant;
    size_t workers;
};

struct server {
    struct scheduler *scheduler;
    struct worker_pool *pool;
    size_t stored_intact;
    size_t removed;
};

struct connection {
    struct server *server;
    size_t first_upload;
    int pipe[2];
};

static const struct fiber_error connection_lost = {"a connection was lost"};

static void compose_upload(size_t number, unsigned char upload[UPLOAD_SIZE])
{
    for (size_t index = 0; index < UPLOAD_SIZE; index++)
        upload[index] = (unsigned char)(number * 31 + index);
}

/* Sends (EPOLLOUT) or receives (EPOLLIN) one upload, letting other fibers run while it waits. */
static void transfer(const struct connection *connection, uint32_t direction,
                     unsigned char upload[UPLOAD_SIZE])
{
    const int descriptor = connection->pipe[direction == EPOLLOUT];
    for (size_t done = 0; done < UPLOAD_SIZE;) {
        const ssize_t count = direction == EPOLLOUT
                                  ? write(descriptor, upload + done, UPLOAD_SIZE - done)
                                  : read(descriptor, upload + done, UPLOAD_SIZE - done);
        if (count > 0)
            done += (size_t)count;
        else if (count < 0 && errno == EAGAIN)
            fiber_scheduler_io_wait(connection->server->scheduler, descriptor, direction,
                                    NO_TIMEOUT);
        else if (count == 0 || errno != EINTR)
            fiber_throw(&connection_lost);
    }
}

static void send_uploads(void *argument)
{
    const struct connection *connection = argument;
    for (size_t index = 0; index < UPLOADS_PER_CONNECTION; index++) {
        unsigned char upload[UPLOAD_SIZE];
        compose_upload(connection->first_upload + index, upload);
        transfer(connection, EPOLLOUT, upload);
    }
}

static void handle_uploads(void *argument)
{
    const struct connection *connection = argument;
    struct server *server = connection->server;
    for (size_t index = 0; index < UPLOADS_PER_CONNECTION; index++) {
        unsigned char received[UPLOAD_SIZE], stored[UPLOAD_SIZE], expected[UPLOAD_SIZE];
        transfer(connection, EPOLLIN, received);
        struct temporary_file *file =
            temporary_file_create(server->pool, received, UPLOAD_SIZE, &server->removed);
        temporary_file_read(file, stored, UPLOAD_SIZE);
        temporary_file_release(file);

        compose_upload(connection->first_upload + index, expected);
        server->stored_intact += memcmp(stored, expected, UPLOAD_SIZE) == 0;
    }
}

static void collect_garbage(void *unused)
{
    (void)unused;
    fiber_run_finalizers();
}

static const struct fiber_error *serve(struct server *server, struct event_loop *loop)
{
    struct connection connections[CONNECTIONS];
    for (size_t index = 0; index < CONNECTIONS; index++) {
        struct connection *connection = &connections[index];
        connection->server = server;
        connection->first_upload = index * UPLOADS_PER_CONNECTION;
        if (pipe2(connection->pipe, O_NONBLOCK | O_CLOEXEC) != 0)
            die("cannot create a pipe");
        fiber_scheduler_fiber(server->scheduler, handle_uploads, connection);
        fiber_scheduler_fiber(server->scheduler, send_uploads, connection);
    }
    event_loop_run(loop);
    for (size_t index = 0; index < CONNECTIONS; index++) {
        close(connections[index].pipe[0]);
        close(connections[index].pipe[1]);
    }
    fiber_scheduler_fiber(server->scheduler, collect_garbage, NULL);
    return event_loop_run(loop);
}

static struct settings parse_settings(int argc, char **argv)
{
    static const struct option options[] = {{"variant", required_argument, NULL, 'v'},
                                            {"workers", required_argument, NULL, 'w'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct settings settings = {.variant = VARIANT_BUGGY, .workers = 1};
    for (int option; (option = next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'v')
            settings.variant = parse_variant(optarg);
        else
            settings.workers = parse_number("--workers", optarg, 1, 64);
    }
    return settings;
}

int main(int argc, char **argv)
{
    const struct settings settings = parse_settings(argc, argv);
    struct event_loop *loop = event_loop_create();
    struct server server = {.scheduler = event_loop_scheduler(loop)};
    server.pool = worker_pool_create(server.scheduler, settings.workers, settings.variant);

    const struct fiber_error *error = serve(&server, loop);
    const struct worker_pool_statistics statistics = worker_pool_statistics(server.pool);
    worker_pool_destroy(server.pool);
    event_loop_destroy(loop);

    if (error)
        errx(EXIT_FAILURE, "%s", error->message);
    if (server.stored_intact != UPLOADS || server.removed != UPLOADS)
        errx(EXIT_FAILURE, "of %d uploads, %zu were stored intact and %zu were removed", UPLOADS,
             server.stored_intact, server.removed);
    if (statistics.completions != statistics.calls || statistics.cancellations != 0)
        errx(EXIT_FAILURE, "of %zu calls, %zu completed and %zu were cancelled", statistics.calls,
             statistics.completions, statistics.cancellations);
    printf("%d uploads stored and removed in %zu calls\n", UPLOADS, statistics.calls);
    return EXIT_SUCCESS;
}
