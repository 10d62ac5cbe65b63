/* Starts injectors/drivers/jostle_driver.rb in a CRuby that is loading a test suite. */
#include "computing.h"
#include "cruby.h"
#include "test_driver.h"

#include <string.h>

#define DRIVER_FUNCTIONS(X)                                                                \
    X(VALUE, rb_define_module, const char *)                                               \
    X(void, rb_define_singleton_method, VALUE, const char *, VALUE (*)(VALUE, VALUE), int) \
    X(VALUE, rb_utf8_str_new_cstr, const char *)                                           \
    X(char *, rb_string_value_cstr, VALUE *)

static struct {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    DRIVER_FUNCTIONS(X)
#undef X
} api;

/* To start tracing, CRuby rewrites all of its code, so that is done once, before runs are forked.
 */
static VALUE ask(VALUE self, VALUE argument)
{
    (void)self;
    const char *question = api.rb_string_value_cstr(&argument);
    if (strcmp(question, "trace") == 0 || strcmp(question, "screen") == 0) {
        computing_end();
        ruby_set_tracing(strcmp(question, "trace") == 0 && interpreter_makes_choices());
    }
    if (strncmp(question, "exit ", strlen("exit ")) == 0)
        ruby_end_script(strcmp(question, "exit 0") == 0);
    return api.rb_utf8_str_new_cstr(driver_answer(question));
}

static VALUE evaluate_driver(VALUE unused)
{
    (void)unused;
    api.rb_define_singleton_method(api.rb_define_module("JostleDriver"), "ask", ask, 1);
    const VALUE arguments[] = {api.rb_utf8_str_new_cstr(ruby_driver),
                               api.rb_utf8_str_new_cstr("<jostle>/jostle_driver.rb")};
    return ruby.rb_funcallv(ruby.rb_path2class("Object"), ruby.rb_intern("class_eval"), 2,
                            arguments);
}

void ruby_start_driver(void)
{
#define X(result, name, ...)          \
    if (!INTERPRETER_BIND(api, name)) \
        return;
    DRIVER_FUNCTIONS(X)
#undef X
    ruby.rb_protect(evaluate_driver, ruby.nil, NULL);
}
