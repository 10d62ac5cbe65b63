/* A run's own files where no overlay can give it them: a tree in the job's folder that stands for
 * "/", and holds only what the run has needed so far. An entry in it is one of three things.
 *
 * - A file or folder of the run's own, which it made or which is a copy of a real one.
 * - A stand-in: a symbolic link, with a prefix that marks it, to a real file or folder.
 * - Missing. If its folder is still incomplete, it is then the entry of that name in the real
 *   folder, to which a link called INCOMPLETE leads. A folder is completed, with stand-ins, before
 *   it is listed or loses a real entry.
 *
 * So the kernel itself does every change, to plain files, and nothing has to be merged or hidden.
 * Any thread of the run, and the keeper, may call these. Each returns 0 or a negative errno value.
 */
#ifndef JOSTLE_COPIES_H
#define JOSTLE_COPIES_H

#include "protocol/shared.h"

#include <stdbool.h>
#include <sys/stat.h>

#define INCOMPLETE ".jostle-incomplete"
#define SPARE_NAMES "spare" /* a folder beside the tree */

/* One caller's workspace. */
struct copier {
    struct shared *memory;
    char draft[PATH_MAX];
    char text[PATH_MAX];
    char spare[PATH_MAX];
    char real_folder[PATH_MAX];
    char real[PATH_MAX];
    char copy[PATH_MAX];
    _Alignas(8) char entries[PATH_MAX];
    char attribute[1 << 16];
};

enum copy_kind { COPY_WHOLE, COPY_EMPTY, COPY_STAND_IN };

/* Makes the tree, empty. */
long copies_start(struct shared *memory);

/* The real path in the text of a symbolic link that is a stand-in, or NULL. */
const char *stand_in_target(const char *text);

/* Puts a copy of `real` at `copy`, unless the run has a file of its own there. That of a folder is
 * incomplete. Copies of one file's several names are names of one copy. */
long copy_entry(struct copier *copier, const char *real, const char *copy, enum copy_kind kind);

/* Completes a folder of the run's own. `plainly` copies its subfolders and small files, for a
 * program that would see stand-ins as links. */
long copies_complete(struct copier *copier, const char *folder, bool plainly);

/* Gives the status of a copy the identity of its real file. */
void copies_disguise(struct shared *memory, struct stat *status);

/* The same for `size` bytes of entries that were read from `folder`. */
void copies_disguise_entries(struct copier *copier, long folder, char *entries, size_t size);

#endif
