/* Gives runs a world of their own: a copy-on-write view of the file system that is thrown away, and
 * a private loopback network. Process ids, SysV IPC, /proc, /sys and /dev (but for /dev/shm) stay
 * shared with the command, as do the Unix sockets that servers were already listening on. Changes
 * are kept in memory, which the kernel frees when the last process leaves the view.
 *
 * Without the privilege to mount, a user namespace is used. Then other users' files seem to be
 * nobody's, and a view is writable only in the folders of its layout (view_layout.h). Where an
 * overlay would act unlike the real files, the guard stops the run, and it gets copies instead. */
#ifndef JOSTLE_ISOLATION_H
#define JOSTLE_ISOLATION_H

#include <glib.h>
#include <stdbool.h>

struct isolator;
struct trees;

/* Lays out the view and tries isolation once, in a child. NULL, with the reason as a clause
 * such as "user namespaces are not allowed here (...)", if it does not work. Runs will start in
 * `directory`. `written` lists further absolute paths that runs are known to change, or is NULL.
 * Any thread may call it, and keepers may share the result, because each has a forked copy. */
struct isolator *isolator_new(const char *directory, const char *const *written, GError **error);
void isolator_free(struct isolator *isolator);

/* Moves the calling process into a fresh view, at the starting directory, and drops its last one.
 * What it then forks (set-up, target, check) shares the view. The caller must be single-threaded
 * and forked from the process that made `isolator`; only system calls are made. It keeps three
 * close-on-exec descriptors, and can never return to the real files, nor, once it has asked for
 * `private_network`, to the real network.
 *
 * `real_folder`, unless NULL, stays real. It is a mount of its own, so renaming a file out of it
 * fails with EXDEV: name one only if the command must read what the run leaves there.
 *
 * Returns 0 or an errno value. After a failure the caller must start no run. */
int isolator_enter(struct isolator *isolator, const char *real_folder, bool private_network);

/* For a process that is in a view: adds all that runs can change in it; see trees_add. */
const char *isolator_add_trees(const struct isolator *isolator, struct trees *trees);

/* Gives it only the private network, and leaves it among the real files. */
int isolator_enter_network(struct isolator *isolator);

#endif
