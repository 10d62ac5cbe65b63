/* The injectors that the command can name: those in the library, and plug-ins. Any thread may
 * call these. Descriptors live as long as the command. */
#ifndef JOSTLE_INJECTORS_H
#define JOSTLE_INJECTORS_H

#include "protocol/shared.h"
#include "record/target.h"

#include <jostle.h>

/* The built-in injectors, indexed as in totals.could_fire, and then NULL. NULL on error. */
const struct jostle_injector *const *injectors_built_in(GError **error);

/* Loads the plug-in if there is one, which runs its code. */
const struct jostle_injector *injector_find(const char *name, const char *plugin, GError **error);

/* Turns on the defaults, changed by the values of --inject and --no-inject; either may be NULL. */
bool injectors_choose(struct target *target, char *const *inject, char *const *no_inject,
                      GError **error);

/* Checks an injector's options, and fills in all of `setting` but the plug-in's path. */
const struct jostle_injector *injector_configure(const struct injector_use *use,
                                                 struct injector_setting *setting, GError **error);

#endif
