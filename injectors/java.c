/* No fault: gives the code that a JVM runs its preemption points. */
#include "runtimes/jvm/jvm.h"

#include <string.h>

static const char *start(void);

JOSTLE_INJECTOR(java) = {
    .abi = JOSTLE_ABI,
    .name = "java",
    .summary = "no fault: gives Java code its preemption points",
    .tier = JOSTLE_BY_DEFAULT,
    .options =
        (const struct jostle_option[]){
            {"uncaught", JOSTLE_TEXT, "what the run does if a thread dies of an exception (fail)",
             "fail|pass"},
            {0},
        },
    .start = start,
    .on_event = jvm_on_event,
};

static const char *start(void)
{
    const char *uncaught = jostle_option(&java, "uncaught");
    jvm_enlist(&java, !uncaught || strcmp(uncaught, "fail") == 0);
    return NULL;
}
