/* What the parts of a keeper's snapshot share. A keeper is forked from a process with threads, so
 * these use none of GLib's containers. A function that can fail returns why, as a clause about the
 * target, or else NULL. */
#ifndef JOSTLE_SAVED_H
#define JOSTLE_SAVED_H

#include "protocol/shared.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Makes room for one more zeroed entry at the end of an array, and gives its address. */
#define APPEND(array, count) \
    ((array) = saved_grow((array), (count), sizeof *(array)), &(array)[(count)++])
void *saved_grow(void *array, size_t count, size_t size);

static inline struct file_identity identity_of(const struct stat *status)
{
    return (struct file_identity){status->st_dev, status->st_ino};
}

static inline bool identity_equal(struct file_identity one, struct file_identity other)
{
    return one.device == other.device && one.inode == other.inode;
}

/* Tells the next run that what was `before` is the file `now`, unless they are the same. */
void saved_note_renewal(struct snapshot_state *snapshot, struct file_identity before,
                        struct file_identity now);

/* The bytes of a regular file. They are the owner's to g_free. */
struct contents {
    char *bytes;
    size_t size;
};

/* Takes their size from `*room`. False if there is too little, or they cannot be read. */
bool contents_save(struct contents *contents, int fd, size_t *room);

/* Writes only the parts that differ, so that a file that has not changed need not be writable. */
bool contents_put_back(const struct contents *contents, int fd);

/* The whole of a file in /proc, as a string that the caller frees. NULL if it cannot be read. */
char *saved_read_text(const char *path);

#endif
