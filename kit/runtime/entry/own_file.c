#include "own_file.h"

#include "guard/judge.h"
#include "guard/paths.h"
#include "runtime/base/text.h"
#include "runtime/calls/ids/ids.h"
#include "runtime/calls/table.h"

#include <fcntl.h>

static char own_path[PATH_MAX];

void own_file_start(const char *path)
{
    const long fd = KERNEL(SYS_open, path, O_PATH | O_CLOEXEC);
    const bool found = path_of_descriptor(fd, own_path) >= 0;
    KERNEL(SYS_close, fd);
    if (found)
        own_path[judge_disguise_path(shared, own_path, strlen(own_path))] = '\0';
    else
        path_set(own_path, path);
}

const char *own_file_path(void)
{
    return own_path;
}

static bool is_own_link(const char *path)
{
    const char *rest = text_after(path, "/proc/");
    if (!rest)
        return false;
    if (strcmp(rest, "self/exe") == 0 || strcmp(rest, "thread-self/exe") == 0)
        return true;
    const int32_t pid = id_to_real((int32_t)text_number(&rest, 9));
    return strcmp(rest, "/exe") == 0 && pid == KERNEL(SYS_getpid);
}

bool own_file_redirect(struct syscall_frame *frame)
{
    const struct path_call *call = path_call(frame->rax);
    const struct path_argument *named = &call->paths[0];
    const char *path = (const char *)argument_value(frame->args, named->path, 0);
    if (!path || is_wild(path) || !is_own_link(path))
        return false;
    if (call->data_kind != DATA_LINK_TEXT) {
        if (path_call_follows(frame->rax, named, frame->args))
            frame->args[named->path - 1] = (long)own_path;
        return false;
    }
    char *buffer = (char *)frame->args[call->data - 1];
    const int size = (int)frame->args[call->data];
    if (size <= 0 || is_wild(buffer))
        return false;
    frame->rax = (long)least(strlen(own_path), (size_t)size);
    memcpy(buffer, own_path, (size_t)frame->rax);
    return true;
}
