/* Reaches for what is outside its run, in ways that the runtime does and does not see. The argument
 * after the case's name says what. */
#include "../cases.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

static int number(void)
{
    return (int)strtol(case_arguments[0], NULL, 10);
}

CASE(append)
{
    char last = 0;
    const int fd = open(case_arguments[0], O_WRONLY | O_APPEND);
    CHECK(write(fd, "x", 1) == 1);
    CHECK(pread(open(case_arguments[0], O_RDONLY), &last, 1, 4) == 1 && last == 'x');
}

/* The argument is a key, and the size of a segment that has none. */
BROKEN_CASE(hang_with_ipc_objects)
{
    char name[16];
    snprintf(name, sizeof name, "/%d", number());
    const int flags = IPC_CREAT | IPC_EXCL | 0600;
    CHECK(shmget(IPC_PRIVATE, (size_t)number(), flags | SHM_NORESERVE) >= 0);
    CHECK(semget(number(), 1, flags) >= 0 && msgget(number(), flags) >= 0);
    CHECK(mq_open(name, O_CREAT | O_EXCL | O_RDWR, 0600, NULL) >= 0);
    pause();
}

/* Takes a fixed port. The arguments are a file, and its user and group. */
CASE(see_owner_beside_a_port)
{
    const struct sockaddr_in address = {AF_INET, htons(24871), {htonl(INADDR_LOOPBACK)}, {0}};
    CHECK(bind(socket(AF_INET, SOCK_STREAM, 0), (const void *)&address, sizeof address) == 0);
    struct stat by_name, by_descriptor;
    CHECK(stat(case_arguments[0], &by_name) == 0);
    CHECK(fstat(open(case_arguments[0], O_RDONLY), &by_descriptor) == 0);
    CHECK(by_name.st_uid == strtoul(case_arguments[1], NULL, 10));
    CHECK(by_name.st_gid == strtoul(case_arguments[2], NULL, 10));
    CHECK(by_descriptor.st_uid == by_name.st_uid);
}

/* Leaves a closed connection on the port that the argument gives. */
CASE(hang_up_first)
{
    const struct sockaddr_in own = {AF_INET, htons(number()), {htonl(INADDR_LOOPBACK)}, {0}};
    const int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(server, (const void *)&own, sizeof own) == 0);
    FAILS(bind(client, (const void *)&own, sizeof own), EADDRINUSE);
    CHECK(listen(server, 1) == 0);
    FAILS(bind(client, (const void *)&own, sizeof own), EADDRINUSE);
    CHECK(connect(client, (const void *)&own, sizeof own) == 0);
    CHECK(close(accept(server, NULL, NULL)) == 0 && close(client) == 0);
}

CASE(change_mode)
{
    CHECK(chmod(case_arguments[0], 0600) == 0);
}

/* Not every file system has flags. */
CASE(set_flags)
{
    int flags = 0;
    const int fd = open(case_arguments[0], O_RDONLY);
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0)
        ioctl(fd, FS_IOC_SETFLAGS, &(int){flags | FS_NODUMP_FL});
}

#ifndef STATIC
CASE(unlink_by_second_libc)
{
    int (*other)(const char *) = dlsym(dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW), "unlink");
    CHECK(other(case_arguments[0]) == 0);
    FAILS(access(case_arguments[0], F_OK), ENOENT);
}
#endif

/* Not every kernel allows it. */
CASE(unlink_by_io_uring)
{
    struct io_uring_params ring = {0};
    const int fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
    if (fd < 0)
        return;
    const int both = PROT_READ | PROT_WRITE;
    char *queue = mmap(NULL, 4096, both, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, sizeof *entry, both, MAP_SHARED, fd, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){
        .opcode = IORING_OP_UNLINKAT, .fd = AT_FDCWD, .addr = (uintptr_t)case_arguments[0]};
    *(unsigned *)(queue + ring.sq_off.tail) = 1;
    CHECK(syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

CASE(kill)
{
    CHECK(kill(number(), SIGTERM) == 0);
}

CASE(kill_group)
{
    CHECK(killpg(number(), SIGTERM) == 0);
}

CASE(kill_by_descriptor)
{
    CHECK(syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, number(), 0), SIGTERM, 0, 0) == 0);
}

CASE(probe)
{
    CHECK(kill(number(), 0) == 0);
}

static void send_database(int type, const void *address, socklen_t size)
{
    const char *name = getenv("DATABASE") ? "scratch" : "real";
    const int fd = socket(((const struct sockaddr *)address)->sa_family, type, 0);
    CHECK(type == SOCK_DGRAM || connect(fd, address, size) == 0);
    CHECK(type == SOCK_DGRAM ? sendto(fd, name, strlen(name), 0, address, size) > 0
                             : write(fd, name, strlen(name)) > 0);
}

static void send_to_port(int type)
{
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)number()), {htonl(INADDR_LOOPBACK)}, {0}};
    send_database(type, &address, sizeof address);
}

CASE(tcp)
{
    send_to_port(SOCK_STREAM);
}

CASE(udp)
{
    send_to_port(SOCK_DGRAM);
}

CASE(local)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", case_arguments[0]);
    send_database(SOCK_STREAM, &address, sizeof address);
}

/* Like a bug that depends on where the stack lies. */
CASE(fail_in_a_large_environment)
{
    size_t size = 0;
    for (char **entry = environ; *entry; entry++)
        size += strlen(*entry);
    CHECK(!getenv("MODE") || size < (size_t)number());
}
