/* What correct programs do with the files that they find. The test makes those: "file", "twin" with
 * its other name "folder/twin", "folder/inner/leaf", "empty" and the symbolic "link" to "file". */
#include "../cases.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

static bool put(const char *path, const char *text, int flags)
{
    const int fd = open(path, O_WRONLY | O_CREAT | flags, 0755);
    return write(fd, text, strlen(text)) == (ssize_t)strlen(text) && close(fd) == 0;
}

static bool holds(const char *path, const char *text)
{
    char found[64] = "";
    const int fd = open(path, O_RDONLY);
    return read(fd, found, sizeof found - 1) >= 0 && close(fd) == 0 && strcmp(found, text) == 0;
}

static struct stat status_of(const char *path)
{
    struct stat status;
    CHECK(lstat(path, &status) == 0);
    return status;
}

static const char *under(const char *variable, const char *name)
{
    char *path = NULL;
    CHECK(asprintf(&path, "%s/%s", getenv(variable), name) > 0);
    return path;
}

CASE(keeps_its_working_folder)
{
    char path[PATH_MAX];
    CHECK(put("new", "a", O_EXCL) && holds(under("HERE", "new"), "a"));
    CHECK(chdir("folder/inner") == 0 && holds("../../new", "a"));
    CHECK(strcmp(getcwd(path, sizeof path), under("HERE", "folder/inner")) == 0);
}

CASE(writes_through_a_hard_link)
{
    CHECK(put("twin", "b", O_APPEND) && holds("folder/twin", "old\nb"));
    CHECK(status_of("twin").st_ino == status_of("folder/twin").st_ino);
    CHECK(unlink("twin") == 0 && status_of("folder/twin").st_nlink == 1);
}

CASE(links_a_file_as_git_clone_does)
{
    const struct stat before = status_of("file");
    CHECK(link("file", "empty/new") == 0);
    const struct stat after = status_of("empty/new");
    CHECK(before.st_ino == after.st_ino && before.st_dev == after.st_dev &&
          before.st_uid == after.st_uid && before.st_mode == after.st_mode);
}

CASE(renames_a_folder)
{
    CHECK(rename("folder", "moved") == 0 && holds("moved/inner/leaf", "old\n"));
    FAILS(access("folder", F_OK), ENOENT);
    CHECK(put("moved/inner/leaf", "new", O_TRUNC) && holds("moved/inner/leaf", "new"));
}

CASE(renames_across_the_temporary_folder)
{
    CHECK(put(under("TMPDIR", "draft"), "new", O_EXCL));
    CHECK(rename(under("TMPDIR", "draft"), "file") == 0 && holds("link", "new"));
    CHECK(rename("folder", under("TMPDIR", "moved")) == 0);
    CHECK(holds(under("TMPDIR", "moved/inner/leaf"), "old\n"));
}

CASE(sees_a_write_in_an_earlier_mapping)
{
    const int fd = open("file", O_RDONLY);
    const volatile char *text = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
    char first = 0;
    CHECK(*text == 'o' && put("file", "n", 0) && *text == 'n');
    CHECK(read(fd, &first, 1) == 1 && first == 'n');
}

CASE(lists_what_is_there)
{
    CHECK(put("folder/new", "", O_EXCL) && unlink("folder/twin") == 0);
    struct dirent **entries = NULL;
    CHECK(scandir("folder", &entries, NULL, alphasort) == 4);
    CHECK(strcmp(entries[2]->d_name, "inner") == 0 && entries[2]->d_type == DT_DIR);
    CHECK(strcmp(entries[3]->d_name, "new") == 0 && entries[3]->d_type == DT_REG);
}

CASE(gets_the_usual_errors)
{
    CHECK(rmdir("empty") == 0);
    FAILS(rmdir("folder"), ENOTEMPTY);
    FAILS(unlink("folder"), EISDIR);
    FAILS(mkdir("folder", 0700), EEXIST);
    FAILS(mkdir("file/new", 0700), ENOTDIR);
    FAILS(rename("empty", "new"), ENOENT);
    FAILS(open("file", O_WRONLY | O_CREAT | O_EXCL, 0600), EEXIST);
    char long_name[NAME_MAX + 2] = "";
    FAILS(mkdir(memset(long_name, 'x', NAME_MAX + 1), 0700), ENAMETOOLONG);
    if (geteuid() != 0)
        FAILS(mkdir("/usr/new", 0700), EACCES);
}

CASE(changes_what_it_opened_to_read)
{
    const int fd = open("file", O_RDONLY);
    CHECK(fchmod(fd, 0600) == 0 && (status_of("file").st_mode & ACCESSPERMS) == 0600);
    CHECK(flock(fd, LOCK_EX) == 0);
    FAILS(flock(open("link", O_WRONLY), LOCK_EX | LOCK_NB), EWOULDBLOCK);
}

CASE(serves_on_a_socket_file)
{
    const struct sockaddr_un address = {AF_UNIX, "folder/socket"};
    const int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(server, &address, sizeof address) == 0 && listen(server, 1) == 0);
    CHECK(connect(client, &address, sizeof address) == 0);
}

CASE(runs_a_script_that_it_wrote)
{
    const char *script = under("HERE", "script");
    char *text = NULL;
    CHECK(asprintf(&text, "#!%s -e\ntest $0 = %s\n", under("HERE", "shell"), script) > 0);
    CHECK(symlink("/bin/sh", "shell") == 0 && put(script, text, O_EXCL));
    CHECK(execl(script, script, NULL) == 0);
}

/* As a server's worker does. Anybody may write in "folder/inner". */
CASE(writes_after_giving_up_root)
{
    CHECK(put("new", "", O_EXCL));
    CHECK(geteuid() != 0 || setuid(65534) == 0);
    CHECK(put("folder/inner/new", "a", O_EXCL) && holds("folder/inner/new", "a"));
}
