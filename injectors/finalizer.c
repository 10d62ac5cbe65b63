/* A runtime runs its finalizers inside a scheduler hook, before the hook has suspended its caller.
 */
#include "runtimes/interpreter.h"

static const char *start(void);

JOSTLE_INJECTOR(finalizer) = {
    .abi = JOSTLE_ABI,
    .name = "finalizer",
    .summary = "a callback runs inside a block hook",
    .tier = JOSTLE_BY_DEFAULT,
    .options =
        (const struct jostle_option[]){
            {"hook", JOSTLE_SYMBOL, "the function inside which finalizers may run", NULL},
            {"call", JOSTLE_SYMBOL, "the function, void (void), that runs them", NULL},
            {"depth", JOSTLE_NUMBER, "how deeply those calls may nest (2)", NULL},
            {0},
        },
    .events = JOSTLE_FAILED,
    .start = start,
    .on_event = interpreter_failed,
};

static const struct jostle_symbol *hook, *call;

static void on_hook(struct jostle_event *event)
{
    (void)event;
    if (!call->address || jostle_depth(hook) > jostle_number(&finalizer, "depth", 2) ||
        !jostle_choose(&finalizer, 2))
        return;
    jostle_describe("runs `%s` inside `%s`", jostle_option(&finalizer, "call"),
                    jostle_option(&finalizer, "hook"));
    jostle_call((void (*)(void))call->address);
}

static const char *start(void)
{
    const char *hook_name = jostle_option(&finalizer, "hook");
    const char *call_name = jostle_option(&finalizer, "call");
    if (!hook_name != !call_name)
        return "give both hook=SYMBOL and call=SYMBOL";
    if (hook_name) {
        hook = jostle_watch(hook_name, on_hook);
        call = jostle_find(call_name);
    } else {
        interpreter_enlist(ROLE_FINALIZER, &finalizer);
    }
    return NULL;
}
