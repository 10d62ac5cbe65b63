#include "target.h"

enum { DEFAULT_CPUS = 4, DEFAULT_TIMEOUT_SECONDS = 30 };

static void clear_injector(void *element)
{
    const struct injector_use *use = element;
    g_free(use->name);
    g_free(use->plugin);
    g_free(use->options);
}

struct target *target_new(void)
{
    struct target *target = g_new0(struct target, 1);
    target->injectors = g_array_new(false, true, sizeof(struct injector_use));
    g_array_set_clear_func(target->injectors, clear_injector);
    target->ok_exits = g_array_new(false, true, sizeof(int));
    target->cpus = DEFAULT_CPUS;
    target->timeout = DEFAULT_TIMEOUT_SECONDS * UINT64_C(1000000000);
    return target;
}

void target_free(struct target *target)
{
    if (!target)
        return;
    g_strfreev(target->argv);
    g_strfreev(target->environment);
    g_free(target->directory);
    g_bytes_unref(target->input);
    g_array_unref(target->injectors);
    g_free(target->setup);
    g_free(target->check);
    g_free(target->fail_on_output);
    g_array_unref(target->ok_exits);
    g_free(target);
}

void target_add_injector(struct target *target, const char *name, const char *plugin,
                         const char *options, bool by_name)
{
    const struct injector_use use = {g_strdup(name), g_strdup(plugin),
                                     g_strdup(options ? options : ""), by_name};
    g_array_append_val(target->injectors, use);
}
