/* Unpacking archives that tar has made to do harm. */
#include "base/archive.h"
#include "debug_support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

/* Why a.tgz, which `script` makes, does not unpack into "deep/out"; "" if it does. */
static const char *unpack(const char *script, uint64_t room)
{
    succeeded(
        SHELL(formatted("rm -rf top deep; mkdir -p top deep/out; echo x > top/f; %s", script)));
    const struct archive_library *library =
        dlsym(dlopen(built_path("lib/jostle/archive.so"), RTLD_NOW), "jostle_archive");
    cr_assert_not_null(library);
    const int fd = open(scratch_path("a.tgz"), O_RDONLY | O_CLOEXEC);
    g_autoptr(GError) problem = NULL;
    const bool done = library->unpack(fd, scratch_path("deep/out"), room, &problem);
    close(fd);
    cr_assert_eq(done, !problem);
    cr_assert_str_eq(
        SHELL("ls deep; find deep ! -type f ! -type d; find deep -perm /6077 -type f")->out,
        "out\n");
    return formatted("%s", done ? "" : problem->message);
}

enum { ROOM = 1 << 20 };

Test(bundle_archive, plain_files_unpack_without_their_modes)
{
    cr_assert_str_empty(
        unpack("mkdir top/d; echo y > top/d/g; chmod 4777 top/f; tar -czf a.tgz top", ROOM));
    cr_assert_str_eq(read_text("deep/out/d/g"), "y\n");
}

Test(bundle_archive, no_name_leaves_the_folder)
{
    const char *const names[] = {"top/../f", "../f", "top/a/../../f", scratch_path("deep/f")};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_contains(
            unpack(formatted("tar -Pczf a.tgz --transform 's|.*|%s|' top/f", names[i]), ROOM),
            "outside its folder");
}

Test(bundle_archive, links_and_devices_are_refused)
{
    assert_contains(unpack("ln -s .. top/up; tar -czf a.tgz top/up top/up/top/f", ROOM),
                    "not a plain");
    assert_contains(unpack("ln top/f top/g; tar -czf a.tgz top", ROOM), "not a plain");
    assert_contains(unpack("mkfifo top/p; tar -czf a.tgz top", ROOM), "not a plain");
}

Test(bundle_archive, the_disk_cannot_be_filled)
{
    assert_contains(unpack("truncate -s 2M top/f; tar -czf a.tgz top", ROOM), "can be spared");
    cr_assert_not(file_exists("deep/out/f"));
    assert_contains(unpack("truncate -s 1T top/f; tar -Sczf a.tgz top", UINT64_MAX), "GiB");
    assert_contains(unpack("cd top; seq 300 | xargs touch; cd ..; tar -czf a.tgz top", ROOM),
                    "can be spared");
}
