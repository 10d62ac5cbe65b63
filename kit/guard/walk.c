#include "walk.h"

#include "paths.h"

#include <errno.h>

enum { MOST_LINKS = 40 }; /* as in the kernel */

static void start_at_root(const struct walker *walker, struct destination *at)
{
    path_set(at->path, "/");
    path_set(at->actual, walker->has_copies ? walker->memory->isolation.copies : "/");
    at->is_own = walker->has_copies;
    at->exists = true;
    at->status.st_mode = S_IFDIR;
}

/* The real file for which an entry of the run's own tree stands, or NULL. */
static const char *real_behind(struct walker *walker, const struct destination *at, long found)
{
    if (found == 0 && S_ISLNK(at->status.st_mode))
        return path_read_link(AT_FDCWD, at->actual, walker->real) > 0
                   ? stand_in_target(walker->real)
                   : NULL;
    const size_t name = path_name_offset(at->actual);
    path_set(walker->link, at->actual);
    walker->link[name] = '\0';
    return found == -ENOENT && path_add(walker->link, INCOMPLETE) &&
                   path_read_link(AT_FDCWD, walker->link, walker->real) > 0 &&
                   path_join(walker->real, walker->real, at->actual + name)
               ? walker->real
               : NULL;
}

static long reach_real(struct walker *walker, struct destination *at, const char *real,
                       enum walk_copying copying, bool is_last)
{
    long result = path_status(real, &at->status);
    if (result != 0 && copying >= WALK_COPIES_FOLDERS)
        return result; /* it would be created among the copies */
    const bool stands_in = copying == WALK_LEAVES_TRAIL || (is_last && copying < WALK_COPIES_EMPTY);
    if (result == 0 && copying)
        result = copy_entry(&walker->copier, real, at->actual,
                            stands_in                      ? COPY_STAND_IN
                            : copying == WALK_COPIES_EMPTY ? COPY_EMPTY
                                                           : COPY_WHOLE);
    if (copying >= WALK_COPIES_FOLDERS)
        return result ? result : stands_in ? 0 : path_status(at->actual, &at->status);
    path_set(at->actual, real);
    at->is_own = false;
    return result;
}

/* Goes one name further. 0, or a negative errno value. */
static long step(struct walker *walker, struct destination *at, const char *name,
                 enum walk_copying copying, bool is_last)
{
    const struct isolation_state *state = &walker->memory->isolation;
    if (!path_join(at->path, at->path, name) || !path_join(at->actual, at->actual, name))
        return -ENAMETOOLONG;
    if (strcmp(at->path, state->folder) == 0) {
        path_set(at->actual, state->folder);
        at->is_own = true;
    } else if (walker->has_copies && strcmp(at->path, state->copies) == 0) {
        path_set(at->path, "/");
    }
    const long found = path_status(at->actual, &at->status);
    const char *real = at->is_own && walker->has_copies ? real_behind(walker, at, found) : NULL;
    return real ? reach_real(walker, at, real, copying, is_last) : found;
}

/* Reads the link at `at` into walker->link. False if only the kernel can follow it. */
static bool read_link(struct walker *walker, const struct destination *at)
{
    if (walker->task &&
        (strcmp(at->path, "/proc/self") == 0 || strcmp(at->path, "/proc/thread-self") == 0)) {
        walker->link[0] = '\0';
        path_add_number(walker->link, (uint64_t)walker->task);
        return true;
    }
    path_read_link(AT_FDCWD, at->actual, walker->link);
    if (!path_within(at->path, "/proc") || path_name_offset(at->path) == sizeof "/proc")
        return true;
    struct stat followed = {0}, named = {0};
    return walker->link[0] == '/' && KERNEL(SYS_stat, at->actual, &followed) == 0 &&
           path_status(walker->link, &named) == 0 && is_same_file(&followed, &named);
}

/* Starts again, with walker->link in place of the last name so far. `rest` lies in walker->rest. */
static bool restart(struct walker *walker, struct destination *at, const char *rest)
{
    at->path[walker->link[0] == '/' ? 0 : path_name_offset(at->path)] = '\0';
    const bool fits = path_add(at->path, walker->link) && path_add(at->path, rest);
    path_set(walker->rest, at->path);
    start_at_root(walker, at);
    return fits;
}

/* Cuts the next name out of `*rest`, which then starts at what followed it. */
static bool next_name(const char **rest, char name[NAME_MAX + 1])
{
    size_t length = 0;
    while (**rest == '/')
        ++*rest;
    for (; **rest && **rest != '/'; ++*rest)
        if (length++ < NAME_MAX)
            name[length - 1] = (*rest)[0];
    name[length > NAME_MAX ? 0 : length] = '\0';
    return length > 0;
}

static bool is_end(const char *rest)
{
    while (*rest == '/')
        rest++;
    return !*rest;
}

/* Walks what is in walker->rest. Returns what the last step did. */
static long walk_rest(struct walker *walker, struct destination *at, bool follow,
                      enum walk_copying copying)
{
    char name[NAME_MAX + 1];
    unsigned links = 0;
    long result = 0;
    for (const char *rest = walker->rest; result == 0 && next_name(&rest, name);) {
        const bool is_last = is_end(rest), is_up = strcmp(name, "..") == 0;
        const bool is_dots = is_up || strcmp(name, ".") == 0;
        if (is_last && !*at->ending)
            at->ending = is_dots ? "/." : *rest ? "/" : "";
        if (!*name || !S_ISDIR(at->status.st_mode))
            return at->error = *name ? ENOTDIR : ENAMETOOLONG, -at->error;
        if (is_up)
            path_set(walker->link, ".");
        else if (!is_dots)
            result = step(walker, at, name, copying, is_last);
        if (result != 0 && (result != -ENOENT || !is_last))
            at->error = (int)-result;
        if (result != 0 || (is_dots && !is_up) ||
            (!is_up && (!S_ISLNK(at->status.st_mode) || (is_last && !follow))))
            continue;
        if ((at->is_unnamed = !is_up && !read_link(walker, at)))
            return path_add(at->actual, rest) ? 0 : -ENAMETOOLONG;
        if (!is_up && ++links > MOST_LINKS)
            return at->error = ELOOP, -at->error;
        if (!restart(walker, at, rest))
            return at->error = ENAMETOOLONG, -at->error;
        rest = walker->rest;
    }
    return result;
}

static long walk_from_root(struct walker *walker, struct destination *at, bool follow,
                           enum walk_copying copying)
{
    start_at_root(walker, at);
    at->error = 0;
    at->is_unnamed = false;
    long result = walk_rest(walker, at, follow, copying);
    if (result == 0 && strcmp(at->path, "/") == 0) {
        path_set(at->actual, "/");
        at->is_own = false;
        result = path_status("/", &at->status);
    }
    at->exists = result == 0;
    return result;
}

/* False for one that has been removed, or is no file. */
static bool name_folder(const struct walker *walker, long folder, char *path)
{
    struct stat status = {0};
    if (path_of_descriptor(folder, path) < 0 || path[0] != '/' ||
        KERNEL(SYS_newfstatat, folder, "", &status, AT_EMPTY_PATH) != 0 || status.st_nlink == 0)
        return false;
    const char *rest = walker->has_copies ? path_within(path, walker->memory->isolation.copies) : 0;
    return !rest || path_set(path, *rest ? rest : "/");
}

void walk(struct walker *walker, long folder, const char *path, bool follow,
          struct destination *destination)
{
    *walker->rest = '\0';
    destination->ending = "";
    const bool has_start = path[0] == '/' || name_folder(walker, folder, walker->rest);
    if (has_start && (path[0] == '/' || path_add(walker->rest, "/")) &&
        path_add(walker->rest, path)) {
        walk_from_root(walker, destination, follow, WALK_COPIES_NOTHING);
    } else {
        path_set(destination->path, "");
        destination->exists = destination->is_own = false;
        destination->is_unnamed = !has_start;
        destination->error = has_start ? ENAMETOOLONG : 0;
    }
}

long walk_and_copy(struct walker *walker, enum walk_copying copying,
                   struct destination *destination)
{
    path_set(walker->rest, destination->path);
    walk_from_root(walker, destination, false, copying);
    return -destination->error;
}
