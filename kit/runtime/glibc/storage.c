#include "storage.h"

#include "protocol/patch.h"
#include "protocol/record.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/unwind.h"

#include <string.h>
#include <sys/mman.h>

/* An entry in glibc's table of each module's variables. The one before the first holds the count.
 */
struct table_entry {
    uintptr_t value;
    uintptr_t unused;
};

/* A block holds the variables, the thread's descriptor, at which the thread pointer points, and
 * the table. The model comes first, and then a block for each index. */
static struct {
    char *blocks;
    size_t size;
    size_t used;
    size_t pointer_offset;
    char *inherited; /* the block of a fork's first thread, */
    char *spare;     /* and the one that is used in its place */
} storage;

/* Copies words, and moves those that point into a range by the same distance as that has moved. */
static void copy_words(char *to, const char *from, size_t size, const char *old_start,
                       const char *new_start, size_t span)
{
    for (size_t i = 0; i < size / sizeof(uintptr_t); i++) {
        const uintptr_t word = ((const uintptr_t *)(const void *)from)[i];
        const uintptr_t offset = word - (uintptr_t)old_start;
        ((uintptr_t *)(void *)to)[i] = offset < span ? (uintptr_t)new_start + offset : word;
    }
}

static bool make_writable(char *block)
{
    return KERNEL(SYS_mprotect, block, storage.size, PROT_READ | PROT_WRITE) == 0;
}

static bool make_model(void)
{
    void (*measure)(size_t * size, size_t * alignment) =
        (void (*)(size_t *, size_t *))exports_find("_dl_get_tls_static_info", true, NULL);
    const uint32_t *descriptor_size = exports_find("_thread_db_sizeof_pthread", true, NULL);
    size_t size = 0, alignment = 0;
    if (!measure || !descriptor_size)
        return false;
    measure(&size, &alignment);
    const char *pointer = __builtin_thread_pointer();
    const struct table_entry *table = ((const struct table_entry *const *)(const void *)pointer)[1];
    const size_t table_size = (table[-1].value + 2) * sizeof *table;
    storage.pointer_offset = size - *descriptor_size;
    storage.used = size + table_size;
    storage.size = (storage.used + PATCH_PAGE - 1) / PATCH_PAGE * PATCH_PAGE;
    const long blocks = KERNEL(SYS_mmap, NULL, (MAX_THREADS + 1UL) * storage.size, PROT_NONE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *model = storage.blocks = (char *)blocks;
    if (kernel_failed(blocks) || !make_writable(model))
        return false;
    const char *original = pointer - storage.pointer_offset;
    copy_words(model, original, size, original, model, size);
    copy_words(model + size, (const char *)(table - 1), table_size, original, model, size);
    ((char **)(void *)(model + storage.pointer_offset))[1] = model + size + sizeof *table;
    return true;
}

bool storage_separate(void)
{
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    const uintptr_t start = (uintptr_t)&__ehdr_start;
    const ElfW(Phdr) *headers = (const ElfW(Phdr) *)(start + __ehdr_start.e_phoff);
    bool started = true;
    for (size_t i = 0; started && i < __ehdr_start.e_phnum; i++)
        if (headers[i].p_type == PT_LOAD && headers[i].p_flags & PF_X)
            started = thread_pointer_separate(start + headers[i].p_vaddr, headers[i].p_memsz);
    return started;
}

bool storage_start(void)
{
    return make_model() && storage_separate();
}

/* Its first word points to itself, and its second to its table of modules. */
bool storage_is_glibcs(const void *pointer)
{
    void *const *words = pointer;
    return words == __builtin_thread_pointer() ||
           (!((uintptr_t)words & (sizeof *words - 1)) && is_readable(words) && words[0] == words &&
            is_readable(words + 1) && words[1]);
}

static char *block_of(uint32_t index)
{
    char *block = storage.blocks + (index + 1UL) * storage.size;
    return block == storage.inherited ? storage.spare : block;
}

char *storage_make(uint32_t index)
{
    char *block = block_of(index);
    if (!make_writable(block))
        return NULL;
    copy_words(block, storage.blocks, storage.used, storage.blocks, block, storage.used);
    return block + storage.pointer_offset;
}

/* The creator's index may be given out again once it has ended. */
void storage_forked(uint32_t index)
{
    storage.inherited = (char *)__builtin_thread_pointer() - storage.pointer_offset;
    storage.spare = storage.blocks + (index + 1UL) * storage.size;
}
