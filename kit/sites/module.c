/* The table of modules. */
#include "binary.h"

static GMutex lock;
static GPtrArray *modules; /* module N is at N - 1 */
static GHashTable *by_identity;

static struct module *intern_locked(const char *identity, const char *path)
{
    if (!modules) {
        modules = g_ptr_array_new();
        by_identity = g_hash_table_new(g_str_hash, g_str_equal);
    }
    struct module *module = g_hash_table_lookup(by_identity, identity);
    if (!module) {
        module = g_new(struct module, 1);
        *module = (struct module){.id = modules->len + 1,
                                  .identity = g_intern_string(identity),
                                  .path = g_intern_string(path)};
        g_ptr_array_add(modules, module);
        g_hash_table_insert(by_identity, (gpointer)module->identity, module);
    }
    return module;
}

const struct module *module_intern(const char *identity, const char *path)
{
    g_mutex_lock(&lock);
    const struct module *module = intern_locked(identity, path);
    g_mutex_unlock(&lock);
    return module;
}

const struct module *module_loaded(const char *identity, const char *path)
{
    g_mutex_lock(&lock);
    struct module *module = intern_locked(identity, path);
    if (!module->seen || g_strcmp0(module->path, path) != 0) {
        module->path = g_intern_string(path);
        module->seen = true;
    }
    g_mutex_unlock(&lock);
    return module;
}

const struct module *module_get(uint32_t id)
{
    g_mutex_lock(&lock);
    const struct module *module =
        modules && id >= 1 && id <= modules->len ? g_ptr_array_index(modules, id - 1) : NULL;
    g_mutex_unlock(&lock);
    return module;
}

uint32_t module_count(void)
{
    g_mutex_lock(&lock);
    const uint32_t count = modules ? modules->len : 0;
    g_mutex_unlock(&lock);
    return count;
}
