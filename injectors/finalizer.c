/* A runtime runs its finalizers inside a scheduler hook, so that the hook is entered twice. CRuby
 * and CPython are recognised; for any other runtime the user names the two functions. */
#include "runtimes/interpreter.h"

#include <string.h>

static void on_event(struct jostle_event *event);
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
            {"at", JOSTLE_TEXT, "at the hook's start (the default), or at any point in it",
             "start|any"},
            {"depth", JOSTLE_NUMBER, "how deeply those calls may nest (2)", NULL},
            {0},
        },
    .start = start,
    .on_event = on_event,
};

static const struct jostle_symbol *hook, *call;

/* `hooks` is how many calls of the hook are in progress. Each can run finalizers once at a time. */
static void offer(unsigned hooks)
{
    if (!call->address || !hooks)
        return;
    const unsigned calls = jostle_depth(NULL);
    if (calls >= hooks || calls >= jostle_number(&finalizer, "depth", 2) ||
        !jostle_choose(&finalizer, 2))
        return;
    jostle_describe("runs `%s` inside `%s`", jostle_option(&finalizer, "call"),
                    jostle_option(&finalizer, "hook"));
    jostle_call((void (*)(void))call->address);
}

static void on_hook(struct jostle_event *event)
{
    (void)event;
    offer(UINT32_MAX);
}

static void on_event(struct jostle_event *event)
{
    if (!hook)
        interpreter_on_event(event);
    else if (hook->address && jostle_outside_libc())
        offer(jostle_depth(hook));
}

static const char *start(void)
{
    const char *hook_name = jostle_option(&finalizer, "hook");
    const char *call_name = jostle_option(&finalizer, "call");
    if (!hook_name != !call_name)
        return "give both hook=SYMBOL and call=SYMBOL";
    const char *at = jostle_option(&finalizer, "at");
    if (!hook_name && (at || jostle_option(&finalizer, "depth")))
        return "at= and depth= need hook=SYMBOL and call=SYMBOL";
    if (at && strcmp(at, "any") == 0)
        jostle_subscribe(JOSTLE_POINT | JOSTLE_ACCESS);
    if (hook_name) {
        hook = jostle_watch(hook_name, on_hook);
        call = jostle_find(call_name);
    } else {
        interpreter_enlist(ROLE_FINALIZER, &finalizer);
    }
    return NULL;
}
