#include "node.h"

#include "atomics.h"
#include "memory.h"
#include "pool.h"

#include <string.h>

#define MODULE_NAME "jostle"

static struct {
    bool is_registered;
    unsigned environments; /* the main thread's, and the workers' */
    bool has_lost_one;
} node;

/* Whether V8 has been asked to load the module, in this thread. */
static __thread bool has_asked;
static __thread bool is_worker;

static void leave_environment(void *unused)
{
    (void)unused;
    atomics_release(node_self()->env);
    node_self()->env = NULL;
    memory_count_worker(-is_worker);
}

static napi_value start_module(napi_env env, napi_value exports)
{
    if (!node_self()->env && atomics_replace(env)) {
        node_self()->env = env;
        node_api.napi_add_env_cleanup_hook(env, leave_environment, NULL);
    }
    return exports;
}

/* Node calls uv_setup_args first of all. */
static void on_start(struct jostle_event *event)
{
    static struct napi_module module = {
        .version = 1, .file = MODULE_NAME, .start = start_module, .name = MODULE_NAME};
    (void)event;
    if (node.is_registered)
        return;
    node.is_registered = true;
    node_api.napi_module_register(&module);
    jostle_hide_module(node_api.napi_module_register);
    jostle_hide_module(jostle_exported("uv_run"));
    jostle_set_duty(JOSTLE_BYSTANDER);
}

/* An environment starts its loop's first check handle just before its first script, in its own
 * context. */
static void on_environment(struct jostle_event *event)
{
    (void)event;
    void *isolate = node.is_registered && !has_asked ? node_api.isolate() : NULL;
    napi_value context = isolate ? node_api.context(isolate) : NULL;
    if (!context)
        return;
    has_asked = true;
    node.environments++;
    jostle_set_duty(JOSTLE_BYSTANDER);
    char name[sizeof "worker 4294967295"];
    jostle_format(name, sizeof name, "worker %u", node.environments - 1);
    is_worker = node.environments > 1;
    if (is_worker)
        jostle_name_thread(name);
    memory_count_worker(is_worker);
    napi_value source = node_api.new_string(
        isolate, "try { process._linkedBinding('" MODULE_NAME "') } catch {}", 0, -1);
    void *script = source ? node_api.compile(context, source, NULL) : NULL;
    if (script)
        node_api.run(script, context);
    node.has_lost_one |= !node_self()->env;
    if (is_worker && node.has_lost_one)
        node_doubt("this release of Node did not let jostle put preemption points in its workers, "
                   "so races on shared memory were not searched; try --mode free as well");
    /* Even a program with no actions is then known to have had an adapter. */
    if (node_self()->env)
        jostle_act(&(struct jostle_action){.place = 1, .is_passing = true});
}

static void on_work(struct jostle_event *event)
{
    (void)event;
    if (!has_asked)
        return;
    node_start_searching();
}

void node_enlist(void)
{
    if (!jostle_actions_wanted() || !jostle_exported("napi_module_register") || !node_api_bind())
        return;
    jostle_watch("uv_setup_args", on_start);
    jostle_watch("uv_check_start", on_environment);
    jostle_watch("uv_run", on_work);
    jostle_watch("uv_spawn", on_work);
    if (jostle_more_actions_wanted())
        memory_enlist();
    pool_enlist();
    jostle_script_attach();
    jostle_subscribe(JOSTLE_WOKEN | JOSTLE_FAILED);
}

/* A thread that Node starts takes no choices until it runs a loop of JavaScript, or a piece of the
 * pool's work. Those of V8 never do. */
void node_on_event(struct jostle_event *event)
{
    if (event->kind == JOSTLE_FAILED) {
        call_stack_note(node_self()->doing, "JavaScript", JOSTLE_BACKTRACE);
    } else if (event->kind == JOSTLE_CALL) {
        memory_before_call(event);
    } else if (strcmp(event->operation, "thread start") == 0 && !has_asked) {
        jostle_set_duty(jostle_event_is_hidden() ? JOSTLE_BYSTANDER : JOSTLE_APPLICATION);
        if (jostle_event_is_hidden())
            jostle_name_thread("Node's own");
    }
}
