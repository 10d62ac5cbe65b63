/* The functions of jostle.h with which an interpreter's adapter says what its script does. */
#include "runtime/core/details.h"

#include <jostle.h>

_Static_assert((int)JOSTLE_SCRIPT_THREAD == (int)SCRIPT_THREAD, "the two enums start alike");

void jostle_script_attach(void)
{
    details_follow_script();
}

bool jostle_script_wanted(void)
{
    return details_wanted();
}

uint32_t jostle_script_frame(uint32_t caller, const char *file, int line, const char *function,
                             bool in_library)
{
    return details_wanted()
               ? details_script_frame(caller, file, (uint32_t)line, function, in_library)
               : NO_PATH;
}

void jostle_script_step(enum jostle_script_step kind, uint32_t frame, uintptr_t object,
                        const char *name)
{
    if (details_wanted() && kind <= JOSTLE_SCRIPT_THREAD)
        details_script_step((enum script_step_kind)kind, frame, object, name);
}
