#include "scratch.h"

#include "message.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void empty_folder(const char *path)
{
    chmod(path, S_IRWXU);
    FTS *walk =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_accpath, S_IRWXU);
        else if (entry->fts_level > 0)
            remove(entry->fts_accpath);
    }
    if (walk)
        fts_close(walk);
}

scratch_t *scratch_new(GError **error)
{
    g_autofree char *base = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    g_autofree char *path = g_build_filename(base, "jostle-XXXXXX", NULL);
    if (g_mkdtemp(path))
        return g_steal_pointer(&path);
    fail(error, "cannot make a folder in %s (%s); set TMPDIR to one that is writable", base,
         g_strerror(errno));
    return NULL;
}

void scratch_free(scratch_t *path)
{
    if (!path)
        return;
    empty_folder(path);
    rmdir(path);
    g_free(path);
}
