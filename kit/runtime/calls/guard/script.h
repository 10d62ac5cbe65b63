/* Starts a script among a run's copies. The kernel would look for its interpreter in the real
 * files, and would tell that the path of the copy. */
#ifndef JOSTLE_SCRIPT_H
#define JOSTLE_SCRIPT_H

/* `args` are those of execve, with the path that the kernel is to get; `name` is the one that the
 * target gave. If either file is a copy, changes them to start the interpreter, as the kernel would
 * have. They then point to this module's own memory, so it is for one exec at a time. */
void script_redirect(long args[6], const char *name);

#endif
