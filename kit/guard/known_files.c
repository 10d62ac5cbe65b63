#include "known_files.h"

#include <stdbool.h>
#include <stddef.h>

/* Bounds the work when the table is nearly full. */
enum { MOST_PROBES = 256 };

#define FOR_GOOD UINT32_MAX

/* Entries that last have the first part to themselves, as others would leave gaps before them. */
enum { LASTING_SLOTS = 1024 };

static struct known_file *look_up(struct shared *memory, enum file_fact fact,
                                  const struct stat *file, bool adding)
{
    const bool lasts = fact >= FILE_IS_COPIED_EARLY;
    const uint32_t generation = lasts ? FOR_GOOD : memory->isolation.generation;
    const size_t count = lasts ? LASTING_SLOTS : MAX_KNOWN_FILES - LASTING_SLOTS;
    struct known_file *slots = memory->known_files + (lasts ? 0 : LASTING_SLOTS);
    const uint64_t hash = hash_mix(hash_mix(file->st_dev, file->st_ino), fact);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        struct known_file *slot = &slots[(hash + probe) % count];
        uint32_t seen = __atomic_load_n(&slot->generation, __ATOMIC_ACQUIRE);
        if (seen != generation && !adding)
            return NULL;
        if (seen != generation &&
            __atomic_compare_exchange_n(&slot->generation, &seen, generation, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            *slot = (struct known_file){generation, fact, file->st_dev, .inode = file->st_ino};
        if (slot->fact == fact && slot->device == file->st_dev && slot->inode == file->st_ino)
            return slot;
    }
    return NULL;
}

struct known_file *known_file(struct shared *memory, enum file_fact fact, const struct stat *file)
{
    return look_up(memory, fact, file, false);
}

struct known_file *known_file_add(struct shared *memory, enum file_fact fact,
                                  const struct stat *file)
{
    return look_up(memory, fact, file, true);
}
