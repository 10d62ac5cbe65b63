#include "injectors.h"

#include "base/duration.h"
#include "base/message.h"
#include "base/self.h"

#include <dlfcn.h>
#include <signal.h>

static void *open_library(int flags, GError **error)
{
    g_autofree char *path = self_installed_path("lib/libjostle.so");
    void *library = dlopen(path, RTLD_LAZY | flags);
    if (!library)
        fail(error, "cannot load jostle's library (%s); install jostle again", dlerror());
    return library;
}

const struct jostle_injector *const *injectors_built_in(GError **error)
{
    static const struct jostle_injector *all[MAX_INJECTORS + 1];
    static GMutex lock;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (all[0])
        return all;
    void *library = open_library(RTLD_LOCAL, error);
    if (!library)
        return NULL;
    const struct jostle_injector *(*get)(size_t) = dlsym(library, "jostle_built_in_injector");
    for (size_t i = 0; get && i < MAX_INJECTORS; i++)
        all[i] = get(i);
    return all;
}

static const struct jostle_injector *load_plugin(const char *path, GError **error)
{
    if (!open_library(RTLD_GLOBAL, error))
        return NULL;
    void *plugin = dlopen(path, RTLD_LAZY);
    const struct jostle_injector *const *entry = plugin ? dlsym(plugin, "jostle_plugin") : NULL;
    if (!plugin)
        fail(error, "cannot load the injector (%s); build it with -shared -fPIC", dlerror());
    else if (!entry)
        fail(error, "%s holds no injector; declare one with JOSTLE_INJECTOR", path);
    else if ((*entry)->abi != JOSTLE_ABI || !(*entry)->name ||
             ((*entry)->events && !(*entry)->on_event))
        fail(error,
             "the injector in %s needs .abi = JOSTLE_ABI, a .name, and an .on_event for its "
             ".events; rebuild it against this jostle.h",
             path);
    else
        return *entry;
    return NULL;
}

const struct jostle_injector *injector_find(const char *name, const char *plugin, GError **error)
{
    if (plugin)
        return load_plugin(plugin, error);
    const struct jostle_injector *const *all = injectors_built_in(error);
    for (size_t i = 0; all && all[i]; i++)
        if (strcmp(all[i]->name, name) == 0)
            return all[i];
    if (all)
        fail(error, "there is no injector '%s'; 'jostle injectors' lists them", name);
    return NULL;
}

static bool parse_signal(const char *text, uint64_t *number)
{
    const char *name = g_ascii_strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int signal = 1; signal < SIGRTMIN; signal++) {
        if (sigabbrev_np(signal) && g_ascii_strcasecmp(sigabbrev_np(signal), name) == 0) {
            *number = (uint64_t)signal;
            return true;
        }
    }
    return g_ascii_string_to_unsigned(text, 10, 1, (guint64)SIGRTMAX, number, NULL);
}

static bool parse_value(const struct jostle_injector *injector, const struct jostle_option *option,
                        const char *text, uint64_t *number, GError **error)
{
    g_autofree char *name = g_strdup_printf("%s:%s", injector->name, option->name);
    if (option->type == JOSTLE_DURATION)
        return parse_duration(name, text, number, error);
    if (option->type == JOSTLE_NUMBER &&
        !g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, number, NULL))
        return fail(error, "%s needs a whole number, not '%s'", name, text);
    if (option->type == JOSTLE_SIGNAL && !parse_signal(text, number))
        return fail(error, "%s needs a signal such as USR1, not '%s'", name, text);
    g_auto(GStrv) choices = option->choices ? g_strsplit(option->choices, "|", -1) : NULL;
    if (choices && !g_strv_contains((const char *const *)choices, text))
        return fail(error, "%s cannot be '%s'; give one of %s", name, text, option->choices);
    return true;
}

static bool set_option(const struct jostle_injector *injector, const char *pair,
                       struct injector_setting *setting, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(pair, "=", 2);
    const char *key = g_strstrip(parts[0]), *text = parts[1] ? g_strstrip(parts[1]) : "";
    for (size_t i = 0; injector->options && i < MAX_INJECTOR_OPTIONS && injector->options[i].name;
         i++) {
        if (strcmp(injector->options[i].name, key) != 0)
            continue;
        if (!*text || g_strlcpy(setting->texts[i], text, MAX_SYMBOL_NAME) >= MAX_SYMBOL_NAME)
            return fail(error, "%s:%s needs a value of 1 to %d characters, as in %s=VALUE",
                        injector->name, key, MAX_SYMBOL_NAME - 1, key);
        setting->given |= 1U << i;
        return parse_value(injector, &injector->options[i], text, &setting->numbers[i], error);
    }
    return fail(error, "the injector '%s' has no option '%s'; 'jostle injectors' lists them",
                injector->name, key);
}

const struct jostle_injector *injector_configure(const struct injector_use *use,
                                                 struct injector_setting *setting, GError **error)
{
    const struct jostle_injector *injector = injector_find(use->name, use->plugin, error);
    if (!injector)
        return NULL;
    g_strlcpy(setting->name, injector->name, sizeof setting->name);
    g_auto(GStrv) pairs = g_strsplit(use->options ? use->options : "", ",", -1);
    for (char **pair = pairs; *pair; pair++)
        if (**pair && !set_option(injector, *pair, setting, error))
            return NULL;
    return injector;
}

static struct injector_use *find_use(const struct target *target, const char *name, guint *index)
{
    for (*index = 0; *index < target->injectors->len; ++*index) {
        struct injector_use *use = &g_array_index(target->injectors, struct injector_use, *index);
        if (strcmp(use->name, name) == 0)
            return use;
    }
    return NULL;
}

static bool add_tier(struct target *target, enum jostle_tier tier, GError **error)
{
    const struct jostle_injector *const *all = injectors_built_in(error);
    guint index = 0;
    for (size_t i = 0; all && all[i]; i++)
        if (all[i]->tier == tier && !find_use(target, all[i]->name, &index))
            target_add_injector(target, all[i]->name, NULL, NULL, false);
    return all != NULL;
}

static bool add_named(struct target *target, const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(*text ? text : " ", ":", 2);
    if (strcmp(text, "all") == 0)
        return add_tier(target, JOSTLE_WITH_ALL, error);
    const bool is_plugin = strchr(parts[0], '/') || g_str_has_suffix(parts[0], ".so");
    g_autofree char *plugin = is_plugin ? g_canonicalize_filename(parts[0], NULL) : NULL;
    const struct jostle_injector *injector = injector_find(parts[0], plugin, error);
    if (!injector)
        return false;
    guint index = 0;
    struct injector_use *use = find_use(target, injector->name, &index);
    if (use && g_strcmp0(use->plugin, plugin) != 0)
        return fail(error, "two injectors are named '%s'; rename the plug-in's", injector->name);
    if (!use) {
        target_add_injector(target, injector->name, plugin, parts[1], true);
        return true;
    }
    g_autofree char *earlier = use->options;
    use->options = g_strconcat(earlier, *earlier && parts[1] ? "," : "", parts[1], NULL);
    use->by_name = true;
    return true;
}

bool injectors_choose(struct target *target, char *const *inject, char *const *no_inject,
                      GError **error)
{
    if (!add_tier(target, JOSTLE_BY_DEFAULT, error))
        return false;
    for (; inject && *inject; inject++)
        if (!add_named(target, *inject, error))
            return false;
    for (; no_inject && *no_inject; no_inject++) {
        guint index = 0;
        if (strcmp(*no_inject, "all") == 0)
            g_array_set_size(target->injectors, 0);
        else if (find_use(target, *no_inject, &index))
            g_array_remove_index(target->injectors, index);
        else if (!injector_find(*no_inject, NULL, error))
            return false;
    }
    return true;
}
