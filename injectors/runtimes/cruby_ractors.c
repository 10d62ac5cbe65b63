/* Only the main Ractor has hooks. Ractors share nothing that can change, but the threads inside one
 * do, and would switch only at the interpreter's own locks. */
#include "cruby.h"

#include <string.h>

static VALUE first_main_thread; /* once the script has made a Ractor */

/* The third argument is an rb_data_type_t, which starts with its name. */
static void on_allocation(struct jostle_event *event)
{
    const char *type = *(const char *const *)event->args[2];
    if (!first_main_thread && strcmp(type, "ractor") == 0)
        first_main_thread = ruby.rb_thread_main();
    else if (first_main_thread && strcmp(type, "VM/thread") == 0 &&
             ruby.rb_thread_main() != first_main_thread)
        interpreter_doubt_threads(
            "a Ractor other than the main one starts threads, which get no switches; test that "
            "code in the main Ractor, or try --mode free as well");
}

void ruby_attach_ractors(void)
{
    if (jostle_actions_wanted())
        jostle_watch("rb_data_typed_object_zalloc", on_allocation);
}
