/* Race between processes on a lock file that its holder deletes on release.
 * B opens the file while A holds it; A deletes it and lets go; B locks the now
 * nameless file; C creates a new one and locks that while B is still working.
 * Hard: three processes and three ordering constraints. The fix checks, once
 * locked, that the path still names the same file. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BUILDERS = 3 };

static char dir[] = "/tmp/buildcache-XXXXXX";
static char lock_path[64], staging_path[64];

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    _exit(1);
}

/* Stands in for real computation. */
static unsigned mix(unsigned x, int rounds)
{
    while (rounds-- > 0)
        x = (x ^ (x >> 15)) * 2654435761u + 1;
    return x;
}

static int lock_cache(void)
{
    for (;;) {
        int fd = open(lock_path, O_RDWR | O_CREAT, 0600);
        if (fd < 0 && errno == EINTR)
            continue;
        if (fd < 0)
            die("cannot open the lock file");
        while (flock(fd, LOCK_EX))
            if (errno != EINTR)
                die("cannot lock");
#ifdef FIXED
        struct stat held, named;
        if (fstat(fd, &held) || stat(lock_path, &named) || held.st_ino != named.st_ino) {
            close(fd);
            continue;
        }
#endif
        return fd;
    }
}

static void unlock_cache(int fd)
{
    unlink(lock_path);
    close(fd);
}

static void build(int id)
{
    char artifact[16];
    snprintf(artifact, sizeof artifact, "%08x", mix((unsigned)id, 100000 + 700000 * id));
    int fd = lock_cache();
    if (symlink(artifact, staging_path))
        die(errno == EEXIST ? "two processes hold the cache lock" : "cannot stage");
    if (unlink(staging_path))
        die("cannot clear the staging entry");
    unlock_cache(fd);
}

int main(void)
{
    int failed = 0, status;
    if (!mkdtemp(dir))
        die("cannot make a directory");
    snprintf(lock_path, sizeof lock_path, "%s/lock", dir);
    snprintf(staging_path, sizeof staging_path, "%s/staging", dir);
    for (int id = 0; id < BUILDERS; id++) {
        pid_t pid = fork();
        if (pid == 0) {
            build(id);
            _exit(0);
        }
        failed |= pid < 0;
    }
    for (;;) {
        if (wait(&status) > 0)
            failed |= status != 0;
        else if (errno != EINTR)
            break;
    }
    unlink(lock_path);
    unlink(staging_path);
    rmdir(dir);
    return failed;
}
