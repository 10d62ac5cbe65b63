/* A bundle comes from someone else, so nothing that it names runs until the user has seen it and
 * said yes, at the terminal or with --trust. For the main thread. */
#ifndef JOSTLE_CONSENT_H
#define JOSTLE_CONSENT_H

#include "finding/model.h"

extern gboolean consent_given;

/* A row for the options of each subcommand that runs a finding. */
#define CONSENT_OPTION                                                            \
    {                                                                             \
        "trust", 0, 0, G_OPTION_ARG_NONE, &consent_given,                         \
            "Run what a bundle names without asking, once you have seen it", NULL \
    }

/* Shows all that the finding would run, and asks. `also` is a further line to show, or NULL. */
bool consent_obtain(const struct finding *finding, const char *also, GError **error);

/* For a run of the user's own command in `environment`. Takes from `target` the saved variables
 * that could load code, and asks only if it still has scripts or plug-ins from the finding. */
bool consent_restrict(const struct finding *finding, struct target *target,
                      char *const *environment, GError **error);

#endif
