/* The descriptors of a snapshot's processes: what each is and holds, and making them anew for each
 * run. For a keeper. */
#ifndef JOSTLE_OPEN_FILES_H
#define JOSTLE_OPEN_FILES_H

#include "saved.h"

struct open_files;

/* Before the target starts, to note what it inherits. `snapshot` must outlive them. */
struct open_files *open_files_new(struct snapshot_state *snapshot);
void open_files_free(struct open_files *files);

/* Takes a template's descriptors from its channel. */
const char *open_files_receive(struct open_files *files, const struct frozen_process *process,
                               int channel);

/* While the templates still have theirs. It empties pipes and sockets, so the run cannot go on. */
const char *open_files_save(struct open_files *files);

/* For each run: makes them, once the files in the folders are back; sends a template its own; and
 * closes the keeper's. */
const char *open_files_renew(struct open_files *files);
bool open_files_send(const struct open_files *files, const struct frozen_process *process,
                     int channel);
void open_files_let_go(struct open_files *files);

#endif
