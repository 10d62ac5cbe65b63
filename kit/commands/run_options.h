/* The options of `jostle run`. */
#ifndef JOSTLE_RUN_OPTIONS_H
#define JOSTLE_RUN_OPTIONS_H

#include "replay/trial.h"

/* Those that only `jostle suite` takes; each may be NULL. */
struct suite_options {
    char *only, *skip, *junit, *list, *each;
};

/* Owns all that it points to. The hunt's settings point into it, and lack only the callback. */
struct run_options {
    struct target *target;
    struct hunt_settings hunt;
    struct budget budget;
    char *out;
    char *regressions; /* a folder, or NULL */
    GStrv keep_env;
    GStrv sites;
    GStrv strategies;
    GPtrArray *ignored; /* of struct finding */
    uint64_t shrink_time;
    bool json;
    bool for_suite;      /* set by the caller, before parsing */
    bool has_file_lines; /* among the words that were parsed */
    struct suite_options suite;
    char *config;        /* the options file, or NULL */
    GArray *from_config; /* of struct config_line */
};

/* `options` starts zeroed but for `for_suite`, and must be cleared whatever the result. */
bool run_options_parse(struct run_options *options, int argc, char **argv, GError **error);
void run_options_clear(struct run_options *options);

/* Whether findings can be saved, before a search that would lose them. */
bool run_options_check_out(const struct run_options *options, GError **error);

/* Points into `options`. */
struct trial_settings run_options_trial(const struct run_options *options);

#endif
