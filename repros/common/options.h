/* The command-line conventions that the reproducers share. Call these from the main thread. */
#ifndef REPROS_OPTIONS_H
#define REPROS_OPTIONS_H

#include <getopt.h>

enum variant { VARIANT_BUGGY, VARIANT_HALF_FIXED, VARIANT_FIXED };

/* Prints one line about a bad command line and exits with status 125. */
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Returns the next of OPTIONS, or -1 after the last. Prints USAGE and exits for option 'h', and
 * rejects anything that is not in OPTIONS.
 */
int next_option(int argc, char **argv, const struct option *options, const char *usage);

/* Each of these returns the value of TEXT, or ends the program through usage_error. */
enum variant parse_variant(const char *text);
unsigned long parse_number(const char *option, const char *text, unsigned long least,
                           unsigned long most);

#endif
