/* Which lines to cite for a path through a script. */
#include "callers_internal.h"

#include "explain/code/script.h"
#include "finding/schema.h"

enum {
    /* The outermost frames of a script's thread are the library's that started it. */
    STARTING_FRAMES = 3,
    MOST_SCRIPT_CALLERS = 8
};

const char *callers_script_file(const struct callers *callers, const struct call_path *frame)
{
    const char *file = callers_text(callers, frame->file);
    char *path = g_hash_table_lookup(callers->files, GUINT_TO_POINTER(frame->file));
    if (!path) {
        path = strchr("<(", *file) ? g_strdup(file) : script_source_path(callers->finding, file);
        g_hash_table_insert(callers->files, GUINT_TO_POINTER(frame->file), path);
    }
    return path;
}

static void *line_key(const struct call_path *frame)
{
    return (void *)((uint64_t)frame->file << 32 | frame->line);
}

void callers_note_locker(struct callers *callers, const struct call_path *frame)
{
    const struct call_path *caller = callers_script_frame(callers, frame->caller);
    struct variety *variety = g_hash_table_lookup(callers->lockers, line_key(frame));
    if (!variety)
        g_hash_table_insert(callers->lockers, line_key(frame), variety = g_new0(struct variety, 1));
    if (caller)
        see(variety, (uint64_t)line_key(caller));
}

/* Whether the line takes a lock for several callers, as a `with_lock` does. */
static bool locks_for_others(const struct callers *callers, const struct call_path *frame)
{
    const struct variety *variety = g_hash_table_lookup(callers->lockers, line_key(frame));
    return variety && variety->seen == SEEN_SEVERAL;
}

static void append_script_frame(const struct callers *callers, uint32_t location,
                                const struct call_path *path)
{
    const struct finding *finding = callers->finding;
    GArray *frames = FINDING_ITEM(finding->locations, location, location)->frames;
    const bool cited = frames->len > 0;
    *FINDING_ADD(frames, frame) =
        (struct finding_frame){.function = g_strdup(callers_text(callers, path->function)),
                               .file = g_strdup(callers_script_file(callers, path)),
                               .line = path->line,
                               .called = true,
                               .cited = cited};
}

/* A line of a collection or a helper says little without the call from another of the program's
 * files that led there. `frames` starts with that line. */
static void cite_other_file(const struct callers *callers, uint32_t location,
                            const struct call_path *const *frames, size_t count)
{
    for (size_t i = 1; i < count && frames[i]->frame == FRAME_IN_SCRIPT; i++) {
        if (frames[i]->file == frames[0]->file)
            continue;
        append_script_frame(callers, location, frames[i]);
        const GArray *all = FINDING_ITEM(callers->finding->locations, location, location)->frames;
        FINDING_ITEM(all, frame, all->len - 1)->cited = true;
        return;
    }
}

/* A line in a library comes with the call that entered its file, and with the application's. */
uint32_t callers_locate_in_script(const struct callers *callers, uint32_t site, uint32_t path,
                                  bool in_full)
{
    const struct call_path *frames[DEEPEST_PATH];
    size_t count = 0;
    for (; count < DEEPEST_PATH && (frames[count] = callers_script_frame(callers, path)); count++)
        path = frames[count]->caller;
    if (count == 0)
        return site;
    const uint32_t location = callers_add_location(callers->finding, site, NULL, 0);
    const size_t starting =
        frames[count - 1]->frame == FRAME_IN_SCRIPT_LIBRARY ? STARTING_FRAMES : 0;
    const bool is_wrapped =
        count > 1 && frames[1]->file == frames[0]->file && locks_for_others(callers, frames[0]);
    bool entered = false;
    for (size_t i = 0; i < count; i++) {
        const bool in_library = frames[i]->frame == FRAME_IN_SCRIPT_LIBRARY;
        const bool enters =
            !entered && frames[i]->file != frames[0]->file && (!in_library || i + starting < count);
        entered |= enters;
        if (i == 0 || enters || (i == 1 && is_wrapped) || !in_library ||
            (in_full && i < MOST_SCRIPT_CALLERS))
            append_script_frame(callers, location, frames[i]);
        if (i == 0 && !in_library && is_wrapped)
            append_script_frame(callers, location, frames[1]);
        if (i == 0 && !in_library && !in_full)
            cite_other_file(callers, location, frames, count);
        /* A block of the application's may run deep inside a library. */
        if (!in_library && !(in_full && i == 0))
            break;
    }
    return location;
}

uint32_t callers_locate_in_full(const struct callers *callers, uint32_t path)
{
    return callers_locate_in_script(callers, INDEX_NONE, path, true);
}
