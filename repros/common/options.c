#include "options.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 125 };

void usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    verrx(EXIT_USAGE, format, arguments);
}

int next_option(int argc, char **argv, const struct option *options, const char *usage)
{
    const char *argument = argv[optind];
    const int option = getopt_long(argc, argv, "+:", options, NULL);
    if (option == 'h') {
        puts(usage);
        exit(EXIT_SUCCESS);
    }
    if (option == ':')
        usage_error("%s needs a value; --help shows which", argument);
    if (option == '?' || (option == -1 && optind < argc))
        usage_error("there is no option '%s'; --help lists them", argument);
    return option;
}

enum variant parse_variant(const char *text)
{
    if (strcmp(text, "buggy") == 0)
        return VARIANT_BUGGY;
    if (strcmp(text, "half-fixed") == 0)
        return VARIANT_HALF_FIXED;
    if (strcmp(text, "fixed") == 0)
        return VARIANT_FIXED;
    usage_error("there is no variant '%s'; --help lists them", text);
}

unsigned long parse_number(const char *option, const char *text, unsigned long least,
                           unsigned long most)
{
    char *end;
    const unsigned long value = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || *end != '\0' || value < least || value > most)
        usage_error("%s cannot be '%s'; give a number from %lu to %lu", option, text, least, most);
    return value;
}
