#include "consent.h"

#include "base/message.h"
#include "base/quote.h"
#include "finding/environment.h"

#include <stdio.h>
#include <unistd.h>

gboolean consent_given;

static void show(const char *label, const char *text)
{
    g_autofree char *word = text ? shell_word(text) : NULL;
    if (word)
        say("  %-12s %s", label, word);
}

static void show_scripts_and_plugins(const struct target *target)
{
    show("set-up", target->setup);
    show("check", target->check);
    for (guint i = 0; i < target->injectors->len; i++)
        show("plug-in", g_array_index(target->injectors, struct injector_use, i).plugin);
}

static void show_command(const struct finding *finding)
{
    enum { SHOWN_INPUT = 200 };
    const struct target *target = finding->target;
    FINDING_EACH (variable, variable, finding->environment) {
        g_autofree char *entry = g_strconcat(variable->name, "=", variable->value, NULL);
        show("environment", variable->value ? entry : NULL);
    }
    gsize size = 0;
    const char *data = target->input ? g_bytes_get_data(target->input, &size) : NULL;
    g_autofree char *input = size ? printable(data, MIN(size, SHOWN_INPUT)) : NULL;
    if (input)
        say("  %-12s %zu bytes, starting: %s", "input", size, input);
    if (target->isolation == ISOLATION_NEVER)
        show("isolation", "off");
    show("folder", target->directory);
    show_scripts_and_plugins(target);
    g_autofree char *command = shell_command(target->argv);
    say("  %-12s %s", "command", command);
}

static bool ask(const char *otherwise, GError **error)
{
    char answer[8] = "";
    if (!consent_given && isatty(STDIN_FILENO) && isatty(STDERR_FILENO)) {
        fputs("Run it? [y/N] ", stderr);
        if (!fgets(answer, sizeof answer, stdin))
            fputc('\n', stderr);
        g_strstrip(answer);
        consent_given = !g_ascii_strcasecmp(answer, "y") || !g_ascii_strcasecmp(answer, "yes");
    }
    return consent_given ||
           fail(error, "nothing was run; if you accept the above, add --trust%s", otherwise);
}

bool consent_obtain(const struct finding *finding, const char *also, GError **error)
{
    static bool shown;
    if (!shown) {
        say("%s is a bundle, and would run this with your rights:", finding->path);
        show_command(finding);
        if (also)
            say("  %s", also);
    }
    shown = true;
    return ask(", or use 'jostle replay BUNDLE -- COMMAND' with a build of your own", error);
}

static bool is_inert(const struct finding_variable *variable)
{
    static const char *const names[] = {"LANG",
                                        "LANGUAGE",
                                        "TZ",
                                        "PYTHONHASHSEED",
                                        "OMP_NUM_THREADS",
                                        "IO_EVENT_SELECTOR",
                                        "RUST_BACKTRACE",
                                        NULL};
    if (environment_is_safe(variable->name))
        return (g_str_has_prefix(variable->name, "LC_") ||
                g_strv_contains(names, variable->name)) &&
               !strchr(variable->value, '/');
    return !strchr(variable->name, '=') && environment_keeps(variable->name, variable->value, NULL);
}

static void drop_variables(const struct finding *finding, struct target *target,
                           char *const *environment)
{
    g_autoptr(GString) dropped = g_string_new(NULL);
    g_strfreev(target->environment);
    target->environment = g_strdupv(environment ? (GStrv)environment : (char *[]){NULL});
    FINDING_EACH (variable, variable, finding->environment) {
        if (!variable->value || g_environ_getenv(target->environment, variable->name))
            continue;
        if (is_inert(variable))
            target->environment =
                g_environ_setenv(target->environment, variable->name, variable->value, false);
        else
            g_string_append_printf(dropped, "%s%s", dropped->len ? ", " : "", variable->name);
    }
    if (dropped->len)
        say("leaving out the bundle's values of %s; set them yourself, or add --trust",
            dropped->str);
}

static bool has_scripts_or_plugins(const struct target *target)
{
    bool found = target->setup || target->check;
    for (guint i = 0; i < target->injectors->len; i++)
        found |= g_array_index(target->injectors, struct injector_use, i).plugin != NULL;
    return found;
}

bool consent_restrict(const struct finding *finding, struct target *target,
                      char *const *environment, GError **error)
{
    if (consent_given)
        return true;
    drop_variables(finding, target, environment);
    target->isolation = ISOLATION_ON_DEMAND;
    if (!has_scripts_or_plugins(target))
        return true;
    say("%s is a bundle, and besides your command would run this with your rights:", finding->path);
    show_scripts_and_plugins(target);
    return ask("", error);
}
