/* The functions of jostle.h with which an interpreter's adapter says what its script does. */
#include "protocol/arch/kernel.h"
#include "runtime/core/details.h"

#include <fcntl.h>
#include <jostle.h>

_Static_assert((int)JOSTLE_SCRIPT_THREAD == (int)SCRIPT_THREAD, "the two enums start alike");

void jostle_script_attach(void)
{
    details_follow_script();
}

bool jostle_script_wanted(void)
{
    return details_wanted();
}

uint32_t jostle_script_frame(uint32_t caller, const char *file, int line, const char *function,
                             bool in_library)
{
    return details_wanted()
               ? details_script_frame(caller, file, (uint32_t)line, function, in_library)
               : NO_PATH;
}

void jostle_script_step(enum jostle_script_step kind, uint32_t frame, uintptr_t object,
                        const char *name)
{
    if (details_wanted() && kind <= JOSTLE_SCRIPT_THREAD)
        details_script_step((enum script_step_kind)kind, frame, script_object(object), name);
}

/* A pipe or a terminal cannot be read at an offset, so nothing is taken from one. */
size_t jostle_read_file(const char *path, char *buffer, size_t size)
{
    const long fd =
        KERNEL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const long length = KERNEL(SYS_pread64, fd, buffer, size, 0);
    KERNEL(SYS_close, fd);
    return length < 0 ? 0 : (size_t)length;
}
