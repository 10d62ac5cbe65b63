/* Listing a folder without libc. Any thread may call it. */
#ifndef JOSTLE_FOLDER_H
#define JOSTLE_FOLDER_H

/* Calls `visit` with each name but "." and "..", and with the folder's descriptor, until it returns
 * a text; then so does this. A folder that cannot be read has no names. */
const char *folder_each(const char *path, const char *(*visit)(const char *name, long folder));

#endif
