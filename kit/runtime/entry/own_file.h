/* In an entered program the kernel's /proc/self/exe leads to the starter; see entry.h. This
 * makes it mean the program. Any thread may call these. */
#ifndef JOSTLE_OWN_FILE_H
#define JOSTLE_OWN_FILE_H

#include "runtime/arch/hooks.h"

/* `path` leads to the program's executable. */
void own_file_start(const char *path);

/* Absolute, and without links. */
const char *own_file_path(void);

/* Changes the path of a call that follows that link. True if the call only reads it, and has been
 * answered. */
bool own_file_redirect(struct syscall_frame *frame);

#endif
