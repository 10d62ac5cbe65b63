/* Makes each patch once, and remembers it. */
#include "assemble.h"
#include "binary.h"
#include "cache.h"
#include "calls_cache.h"
#include "sites/arch/sanitizer.h"

#include "base/message.h"
#include "base/quote.h"
#include "protocol/libraries.h"
#include "protocol/place.h"

/* With less code than this, making a patch is about as quick as loading it. */
enum { CACHED_CODE = 128 << 10 };

static _Atomic(const char *) module_with_unseen_call;

static uint64_t calls_key(const struct patch_order *order)
{
    uint64_t key = order->is_executable;
    for (size_t i = 0; i < order->symbol_count; i++) {
        const struct symbol_request *request = &order->symbols[i];
        key += request->use * 2 + request->executable_only;
        key = hash_bytes(key, request->name, strnlen(request->name, sizeof request->name));
    }
    return key;
}

static uint64_t memory_key(const struct arming *arming, uint32_t module, uint64_t key)
{
    const uint64_t *addresses;
    size_t count;
    key = hash_bytes(key, "memory", sizeof "memory");
    for (const char *const *filter = arming_filters(arming); *filter; filter++)
        key = hash_bytes(key, *filter, strlen(*filter));
    if (arming_get(arming, module, &addresses, &count))
        key = hash_bytes(key + 1, addresses, count * sizeof *addresses);
    return key;
}

static void warn_of_unseen_calls(const struct binary *binary, const struct calls *calls,
                                 const char *path)
{
    const bool unpatchable = module_kind_of(&binary->image, path) == MODULE_UNPATCHABLE;
    const uint32_t count = calls->unseen_syscalls + (unpatchable ? calls->syscalls : 0);
    if (count && !unpatchable)
        module_with_unseen_call = module_get(binary->module)->path;
    if (count && library_of(path)->kind != LIBRARY_RR)
        say("warning: %u system call instruction%s in %s could not be patched, so what is done "
            "there is "
            "not controlled; %s",
            count, plural(count), path,
            unpatchable ? "it has text relocations, or Go code that jostle cannot follow"
                        : "build it with symbols or unwind tables, or make the calls through libc");
}

static bool is_worth_caching(const struct image *image)
{
    return image->code.end - image->code.start >= CACHED_CODE;
}

/* A build makes the same bytes again in a new file, but what is installed stays as it is, and so
 * need not be read to be known. Its build ID counts too, as an image may give all files one time.
 */
static uint64_t cache_key(struct binary *binary, uint64_t key)
{
    const char *path = module_get(binary->module)->path;
    const bool is_installed = g_str_has_prefix(path, "/usr/lib") ||
                              g_str_has_prefix(path, "/usr/bin/") ||
                              g_str_has_prefix(path, "/lib/") || g_str_has_prefix(path, "/lib64/");
    if (!binary->content_hash)
        binary->content_hash =
            is_installed ? hash_bytes(binary->stamp, binary->identity, strlen(binary->identity))
                         : image_content_hash(&binary->image, 0);
    return hash_bytes(binary->content_hash, &key, sizeof key);
}

static const struct base_patch *base_patch_for(struct binary *binary,
                                               const struct patch_order *order, uint64_t key)
{
    struct base_patch *base = g_hash_table_lookup(binary->base_patches, &key);
    if (base)
        return base;
    base = g_new0(struct base_patch, 1);
    base->key = key;
    const struct calls_order calls = {order->symbols, order->symbol_count, order->is_executable};
    if (is_worth_caching(&binary->image))
        calls_load_or_build(&base->calls, &binary->image, &calls, cache_key(binary, key));
    else
        calls_build(&base->calls, &binary->image, &calls);
    if (module_kind_of(&binary->image, order->path) == MODULE_SANITIZER)
        base->sanitizer = binary->image.code;
    else if (order->is_executable)
        base->sanitizer = sanitizer_linked_runtime(&binary->image);
    if (g_hash_table_size(binary->base_patches) == 0)
        warn_of_unseen_calls(binary, &base->calls, order->path);
    g_hash_table_insert(binary->base_patches, &base->key, base);
    return base;
}

static GBytes *build_memory_patch(struct binary *binary, const struct base_patch *base,
                                  const struct memory_order *order)
{
    struct memory memory;
    GBytes *patch = memory_build(&memory, &binary->image, order, &binary->whole_flow)
                        ? assemble_patch(&binary->image, &base->calls, &memory, base->sanitizer)
                        : NULL;
    memory_clear(&memory);
    return patch;
}

static struct made_patch load_or_build(struct binary *binary, const struct base_patch *base,
                                       const struct memory_order *order)
{
    const uint64_t key = cache_key(binary, hash_mix(base->key, scope_hash(order->scope)));
    g_autofree char *path = NULL;
    struct made_patch made = {cache_load(key, &path), NULL};
    if (!made.whole) {
        g_autoptr(GBytes) built = build_memory_patch(binary, base, order);
        if (!built)
            return made;
        made.whole = cache_save_and_load(key, built, &path);
        made.whole = made.whole ? made.whole : g_steal_pointer(&built);
    }
    if (path && g_bytes_get_size(made.whole) > MAPPED_CODE)
        made.reference = assemble_reference(path);
    return made;
}

static struct made_patch make_memory_patch(struct binary *binary, const struct base_patch *base,
                                           const struct arming *arming, const char *path)
{
    const struct image *image = &binary->image;
    struct scope scope;
    scope_init(&scope, image, path, arming_filters(arming));
    struct memory_order order = {
        .scope = &scope, .calls = &base->calls.part, .sanitizer = base->sanitizer};
    order.is_listed = arming_get(arming, binary->module, &order.addresses, &order.count);
    /* Its hand-written functions jump into one another, so all its entries must be known. */
    scope.by_default |= order.is_listed && image_is_libc(image);
    binary->is_too_large |= !order.is_listed && memory_is_too_large(image, &scope);
    struct made_patch made = {0};
    if (order.is_listed || scope_is_empty(&scope) || !is_worth_caching(image))
        made.whole = build_memory_patch(binary, base, &order);
    else
        made = load_or_build(binary, base, &order);
    binary->has_memory_patch = true;
    if (!order.is_listed && !binary->libc_scope && made.whole && g_bytes_get_size(made.whole) > 0)
        binary->unfocused = made.whole;
    scope_clear(&scope);
    return made;
}

/* The runtime must know of a Go program that it has no hooks in. */
static GBytes *empty_patch(const struct image *image, const struct patch_order *order)
{
    struct go_program unknown = {0};
    struct calls calls = {0};
    if (order->is_executable && image_is_go(image))
        calls.layout[LAYOUT_GO_PROGRAM] =
            (struct buffer){(uint8_t *)&unknown, sizeof unknown, sizeof unknown};
    return assemble_patch(image, &calls, NULL, (struct address_range){0});
}

static GBytes *find_patch(struct binary *binary, const struct arming *arming,
                          const struct patch_order *order)
{
    const uint64_t base_key = calls_key(order);
    const uint64_t key =
        order->level == PATCH_MEMORY ? memory_key(arming, binary->module, base_key) : base_key;
    struct made_patch *made = g_hash_table_lookup(binary->patches, &key);
    if (!made) {
        made = g_new0(struct made_patch, 1);
        g_hash_table_insert(binary->patches, g_memdup2(&key, sizeof key), made);
    }
    if (!made->whole) {
        const struct base_patch *base = binary->latest_base =
            base_patch_for(binary, order, base_key);
        if (module_kind_of(&binary->image, order->path) == MODULE_UNPATCHABLE)
            made->whole = empty_patch(&binary->image, order);
        else if (order->level == PATCH_MEMORY)
            *made = make_memory_patch(binary, base, arming, order->path);
        else
            made->whole = assemble_patch(&binary->image, &base->calls, NULL, base->sanitizer);
    }
    return made->reference && order->may_refer ? made->reference : made->whole;
}

GBytes *sites_patch(struct arming *arming, const struct patch_order *order, uint32_t *module,
                    GError **error)
{
    struct binary *binary = binary_open(order->fd, order->path, error);
    if (!binary)
        return NULL;
    *module = binary->module;
    g_mutex_lock(&binary->lock);
    GBytes *patch = find_patch(binary, arming, order);
    g_mutex_unlock(&binary->lock);
    if (!patch)
        g_set_error_literal(error, JOSTLE_ERROR, ERROR_INTERRUPTED, "interrupted");
    return patch ? g_bytes_ref(patch) : NULL;
}

/* Only a patch with all its sites armed is ever kept in a file. */
const struct patch_header *sites_whole_patch(uint32_t module, const struct patch_header *patch)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    for (size_t i = 0; patch->file.count > 0 && i < binaries->len; i++) {
        struct binary *binary = g_ptr_array_index(binaries, i);
        if (binary->module == module && binary_unfocused(binary))
            return binary_unfocused(binary);
    }
    return patch;
}

struct site_counts sites_count(void)
{
    struct site_counts counts = {0};
    g_autoptr(GPtrArray) binaries = binaries_list();
    for (size_t i = 0; i < binaries->len; i++) {
        struct binary *binary = g_ptr_array_index(binaries, i);
        const struct patch_header *patch = binary_unfocused(binary);
        if (binary->is_too_large)
            counts.too_large = module_get(binary->module)->path;
        counts.armed += patch ? patch->sites.count : 0;
        counts.dropped += patch ? patch->dropped : 0;
    }
    return counts;
}

bool sites_is_own_build(uint32_t module)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    for (size_t i = 0; i < binaries->len; i++) {
        const struct binary *binary = g_ptr_array_index(binaries, i);
        if (binary->module == module)
            return binary->image.tables[SYMBOLS_STATIC].count &&
                   !image_is_interpreter(&binary->image) && !image_is_go(&binary->image);
    }
    return false;
}

const char *sites_unpatchable_module(void)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    for (size_t i = 0; i < binaries->len; i++) {
        const struct binary *binary = g_ptr_array_index(binaries, i);
        const char *path = module_get(binary->module)->path;
        if (module_kind_of(&binary->image, path) == MODULE_UNPATCHABLE &&
            library_of(path)->kind != LIBRARY_RR)
            return path;
    }
    return NULL;
}

const char *sites_module_with_unseen_call(void)
{
    return module_with_unseen_call;
}

static bool is_in_function(const struct image *image, uint32_t address)
{
    struct function_index index;
    struct function function;
    functions_open(&index, image);
    /* A call's site follows it, and so may be its function's end. */
    const bool found =
        (functions_find(&index, address, &function) && address < function.range.end) ||
        (functions_find(&index, address - 1, &function) && address <= function.range.end);
    functions_close(&index);
    return found;
}

const char *sites_module_with_bare_code(site_key site)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    for (size_t i = 0; i < binaries->len; i++) {
        const struct binary *binary = g_ptr_array_index(binaries, i);
        if (binary->module != site_module(site) || image_has_own_libc(&binary->image) ||
            binary->image.tables[SYMBOLS_STATIC].count)
            continue;
        const char *path = module_get(binary->module)->path;
        const uint32_t address = (uint32_t)site_address(site);
        if (range_holds(binary->image.code, address) && !is_in_function(&binary->image, address) &&
            module_kind_of(&binary->image, path) == MODULE_ORDINARY)
            return path;
    }
    return NULL;
}

bool sites_check_filters(const char *const *filters, GError **error)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    bool prepared = false;
    for (size_t i = 0; i < binaries->len; i++)
        prepared |= ((const struct binary *)g_ptr_array_index(binaries, i))->has_memory_patch;
    for (; filters && *filters; filters++) {
        bool matched = false, armed = **filters == '-' || !prepared;
        for (size_t i = 0; i < binaries->len; i++) {
            struct binary *binary = g_ptr_array_index(binaries, i);
            if (!filter_matches(*filters, &binary->image, module_get(binary->module)->path))
                continue;
            const struct patch_header *patch = binary_unfocused(binary);
            const enum module_kind kind =
                module_kind_of(&binary->image, module_get(binary->module)->path);
            matched = true;
            armed |= (kind == MODULE_ORDINARY || kind == MODULE_RUNTIME || binary->libc_scope) &&
                     patch && patch->sites.count;
        }
        if (!matched)
            return fail(
                error, "--sites '%s' names no module or function of the target; check its spelling",
                *filters);
        if (!armed)
            return fail(error,
                        "--sites '%s' names no code in which there is anything to preempt; name "
                        "the code that shares memory",
                        *filters);
    }
    return true;
}
