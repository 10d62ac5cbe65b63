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

struct target *target_copy(const struct target *target, const char *const *command)
{
    struct target *copy = target_new();
    GArray *injectors = copy->injectors, *ok_exits = copy->ok_exits;
    *copy = *target;
    copy->argv = g_strdupv((GStrv)command);
    copy->environment = g_strdupv(target->environment);
    copy->directory = g_strdup(target->directory);
    copy->test = g_strdup(target->test);
    copy->input = target->input ? g_bytes_ref(target->input) : NULL;
    copy->setup = g_strdup(target->setup);
    copy->check = g_strdup(target->check);
    copy->fail_on_output = g_strdup(target->fail_on_output);
    copy->ok_exits = g_array_append_vals(ok_exits, target->ok_exits->data, target->ok_exits->len);
    copy->injectors = injectors;
    for (guint i = 0; i < target->injectors->len; i++) {
        const struct injector_use *use = &g_array_index(target->injectors, struct injector_use, i);
        target_add_injector(copy, use->name, use->plugin, use->options, use->by_name);
    }
    return copy;
}

void target_free(struct target *target)
{
    if (!target)
        return;
    g_strfreev(target->argv);
    g_strfreev(target->environment);
    g_free(target->directory);
    g_free(target->test);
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

bool target_has_driver(const struct target *target)
{
    for (guint i = 0; i < target->injectors->len; i++)
        if (g_str_equal(g_array_index(target->injectors, struct injector_use, i).name,
                        DRIVER_INJECTOR))
            return true;
    return false;
}
