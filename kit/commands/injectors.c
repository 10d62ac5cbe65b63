/* jostle injectors: lists the built-in injectors. */
#include "runner/injectors.h"
#include "base/message.h"
#include "command.h"

#include <stdio.h>

static void print_injector(const struct jostle_injector *injector)
{
    static const char *const tiers[] = {"on by default", "with 'all'", "by name only"};
    static const char *const types[] = {"TEXT", "N", "DURATION", "SYMBOL", "SIGNAL"};
    printf("%-10s %-14s %s\n", injector->name, tiers[injector->tier], injector->summary);
    for (const struct jostle_option *option = injector->options; option && option->name; option++) {
        g_autofree char *form = g_strconcat(
            option->name, "=", option->choices ? option->choices : types[option->type], NULL);
        printf("             %-22s %s\n", form, option->help);
    }
}

static int list_injectors(int argc, char **argv, GError **error)
{
    g_auto(GStrv) operands = NULL;
    g_auto(GStrv) rest = NULL;
    if (!command_parse(argc, argv, NULL, &operands, &rest, error))
        return STATUS_ERROR;
    if (operands[0] || rest) {
        fail(error, "'jostle injectors' takes no arguments; leave them out");
        return STATUS_ERROR;
    }
    const struct jostle_injector *const *all = injectors_built_in(error);
    for (enum jostle_tier tier = JOSTLE_BY_DEFAULT; all && tier <= JOSTLE_BY_NAME; tier++)
        for (size_t i = 0; all[i]; i++)
            if (all[i]->tier == tier)
                print_injector(all[i]);
    return all ? STATUS_PASSED : STATUS_ERROR;
}

COMMAND(injectors) = {
    .name = "injectors",
    .usage = "",
    .summary = "List the injectors, their options, and which are on by default",
    .examples = "  jostle injectors\n"
                "  jostle run --inject delay:total=20ms --no-inject spurious -- ./program\n",
    .run = list_injectors,
};
