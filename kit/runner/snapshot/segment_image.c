#include "segment_image.h"

#include "guard/known_files.h"

#include <sys/mman.h>

enum { PAGE_BYTES = 4096 };

struct piece {
    void *place;
    void *bytes;
    size_t size;
};

struct segment_image {
    struct control control;
    uint64_t steps;
    size_t piece_count;
    struct piece *pieces;
    size_t file_count;
    struct known_file *files;
    size_t event_count;
    struct event *events; /* the last before the snapshot, in order */
};

void segment_image_prepare(struct shared *shared)
{
    madvise(shared->run_tables, sizeof shared->run_tables, MADV_REMOVE);
}

static void save(struct segment_image *image, void *place, size_t size)
{
    if (size)
        *APPEND(image->pieces, image->piece_count) =
            (struct piece){place, g_memdup2(place, size), size};
}

/* A byte for each page that the range touches, which is odd if the page is in use. */
static unsigned char *find_used_pages(void *start, size_t size)
{
    const size_t before = (uintptr_t)start % PAGE_BYTES;
    unsigned char *used = g_malloc0((before + size) / PAGE_BYTES + 1);
    mincore((char *)start - before, before + size, used);
    return used;
}

/* Only the runtime knows how much of each table counts. What it has not touched does not. */
static void save_tables(struct segment_image *image, struct shared *shared)
{
    const size_t pages = sizeof shared->run_tables / PAGE_BYTES;
    g_autofree unsigned char *used = find_used_pages(shared->run_tables, sizeof shared->run_tables);
    for (size_t first = 0, end = 0; first < pages; first = end + 1) {
        for (end = first; end < pages && (used[end] & 1);)
            end++;
        save(image, shared->run_tables + first * PAGE_BYTES, (end - first) * PAGE_BYTES);
    }
}

static void save_known_files(struct segment_image *image, struct shared *shared)
{
    struct known_file *files = shared->known_files;
    g_autofree unsigned char *used = find_used_pages(files, sizeof shared->known_files);
    for (struct known_file *file = files; file < files + MAX_KNOWN_FILES; file++)
        if ((used[(uintptr_t)file / PAGE_BYTES - (uintptr_t)files / PAGE_BYTES] & 1) &&
            file->generation == shared->isolation.generation)
            *APPEND(image->files, image->file_count) = *file;
}

struct segment_image *segment_image_new(struct shared *shared)
{
    const struct run_totals totals = shared->totals;
    if (totals.threads > MAX_THREADS || totals.processes > MAX_PROCESSES ||
        totals.visits > MAX_VISITS || totals.note_bytes > MAX_NOTE_BYTES ||
        totals.loaded_modules > MAX_LOADED_MODULES || shared->plan.log_capacity > MAX_EVENTS)
        return NULL;
    struct segment_image *image = g_new0(struct segment_image, 1);
    image->control = shared->control;
    image->steps = totals.steps;
    save(image, &shared->totals, sizeof totals);
    save(image, shared->run_state, sizeof shared->run_state);
    save(image, shared->threads, totals.threads * sizeof *shared->threads);
    save(image, shared->processes, totals.processes * sizeof *shared->processes);
    save(image, shared->visits, totals.visits * sizeof *shared->visits);
    save(image, shared->loaded_modules, totals.loaded_modules * sizeof *shared->loaded_modules);
    save(image, shared->notes, totals.note_bytes);
    save_tables(image, shared);
    save_known_files(image, shared);
    const uint64_t capacity = shared->plan.log_capacity;
    image->event_count = MIN(totals.steps, capacity);
    image->events = g_new(struct event, image->event_count);
    for (size_t i = 0; i < image->event_count; i++)
        image->events[i] = shared->events[(totals.steps - image->event_count + i) & (capacity - 1)];
    return image;
}

void segment_image_free(struct segment_image *image)
{
    for (size_t i = 0; i < image->piece_count; i++)
        g_free(image->pieces[i].bytes);
    g_free(image->pieces);
    g_free(image->files);
    g_free(image->events);
    g_free(image);
}

static void add_known_file(struct shared *shared, const struct known_file *saved,
                           struct file_identity identity)
{
    const struct stat status = {.st_dev = identity.device, .st_ino = identity.inode};
    struct known_file *file = known_file_add(shared, saved->fact, &status);
    if (!file)
        return;
    *file = *saved;
    file->generation = shared->isolation.generation;
    file->device = identity.device;
    file->inode = identity.inode;
}

/* A new generation empties the table. A file that has been made anew is known by both its numbers,
 * since the runtime gives it its old ones and the keeper does not. */
static void put_back_known_files(const struct segment_image *image, struct shared *shared)
{
    const struct snapshot_state *snapshot = &shared->snapshot;
    shared->isolation.generation++;
    for (const struct known_file *file = image->files; file < image->files + image->file_count;
         file++) {
        const struct file_identity before = {file->device, file->inode};
        add_known_file(shared, file, before);
        for (uint32_t i = 0; i < snapshot->file_count; i++)
            if (identity_equal(snapshot->files[i].before, before))
                add_known_file(shared, file, snapshot->files[i].now);
    }
}

void segment_image_put_back(const struct segment_image *image, struct shared *shared)
{
    for (size_t i = 0; i < image->piece_count; i++)
        memcpy(image->pieces[i].place, image->pieces[i].bytes, image->pieces[i].size);
    shared->control.eager = image->control.eager;
    shared->control.made_code = image->control.made_code;
    shared->control.signal_claimed = image->control.signal_claimed;
    put_back_known_files(image, shared);
    const uint64_t capacity = shared->snapshot.keeps_log ? shared->plan.log_capacity : 0;
    for (size_t back = MIN(image->event_count, capacity); back > 0; back--)
        shared->events[(image->steps - back) & (capacity - 1)] =
            image->events[image->event_count - back];
}
