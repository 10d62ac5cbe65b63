#include "jvm.h"

#include "classes/calls.h"
#include "hooks.h"
#include "loading.h"
#include "stacks.h"
#include "threads.h"

#include <stdlib.h>
#include <string.h>

/* How the commands of Maven, Gradle, Ant and their wrappers and daemons start, or the names of the
 * archives that they run. */
#define BUILD_TOOLS                                                                             \
    "org.codehaus.plexus.classworlds.launcher. org.apache.maven.wrapper. org.gradle.launcher. " \
    "org.gradle.wrapper. org.apache.tools.ant.launch. org.jetbrains.kotlin.daemon. "            \
    "gradle-wrapper.jar gradle-launcher- gradle-gradle-cli-main- "

enum { JVMTI_VERSION_11 = 0x300b0000 };

enum capability {
    CAN_TAG_OBJECTS = 0,
    CAN_GET_SOURCE_FILE_NAME = 11,
    CAN_GET_LINE_NUMBERS = 12,
    CAN_GENERATE_MONITOR_EVENTS = 28,
    CAN_GENERATE_GARBAGE_COLLECTION_EVENTS = 31,
    CAN_RETRANSFORM_CLASSES = 37
};

enum event {
    FIRST_EVENT = 50,
    THREAD_START = 52,
    THREAD_END = 53,
    CLASS_FILE_LOAD_HOOK = 54,
    MONITOR_WAIT = 73,
    MONITOR_WAITED = 74,
    MONITOR_CONTENDED_ENTER = 75,
    MONITOR_CONTENDED_ENTERED = 76,
    GARBAGE_COLLECTION_FINISH = 82
};

struct java_env *jvmti;

static struct {
    const struct jostle_symbol *create, *start_thread, *declared_methods, *read_class;
    bool uncaught_fails;
    bool is_build_tool;
    bool has_booted;
    bool is_attached;
    bool *any_searched; /* some JVM of the run is no build tool */
} jvm;

static void on_thread_start(struct java_env *tool, struct java_env *env, jobject thread)
{
    (void)tool;
    if (jvm.is_build_tool)
        jostle_set_duty(JOSTLE_BYSTANDER);
    else
        hooks_thread_begins(env, thread);
}

/* Only a thread that is in System.exit ends with calls in progress. One of the JVM's own threads
 * then does the rest. */
static void note_exit(struct java_env *env)
{
    struct java_thread *self = java_self_if_known();
    if (!self || !jostle_traced())
        return;
    java_stack_take(env, self);
    if (self->stack) {
        call_stack_note(self->stack, self->name, JOSTLE_BACKTRACE);
        jostle_note(JOSTLE_EXITS, "", 0);
    }
}

static void on_thread_end(struct java_env *tool, struct java_env *env)
{
    (void)tool;
    note_exit(env);
    hooks_thread_ends(env);
}

static void on_monitor_wait(struct java_env *tool, struct java_env *env)
{
    (void)tool;
    hooks_monitor_blocks(env, false);
}

static void on_contended_monitor(struct java_env *tool, struct java_env *env)
{
    (void)tool;
    hooks_monitor_blocks(env, true);
}

static void on_monitor_done(struct java_env *tool, struct java_env *env)
{
    (void)tool;
    hooks_monitor_unblocked(env);
}

/* A build tool needs only the first. */
static bool listen(void)
{
    static void *const callbacks[] = {
        [THREAD_START - FIRST_EVENT] = (void *)on_thread_start,
        [THREAD_END - FIRST_EVENT] = (void *)on_thread_end,
        [CLASS_FILE_LOAD_HOOK - FIRST_EVENT] = (void *)loading_on_class,
        [MONITOR_WAIT - FIRST_EVENT] = (void *)on_monitor_wait,
        [MONITOR_WAITED - FIRST_EVENT] = (void *)on_monitor_done,
        [MONITOR_CONTENDED_ENTER - FIRST_EVENT] = (void *)on_contended_monitor,
        [MONITOR_CONTENDED_ENTERED - FIRST_EVENT] = (void *)on_monitor_done,
        [GARBAGE_COLLECTION_FINISH - FIRST_EVENT] = (void *)java_objects_moved};
    const int last = jvm.is_build_tool ? THREAD_START : GARBAGE_COLLECTION_FINISH;
    int error = jvmti_set_callbacks(jvmti, callbacks, sizeof callbacks);
    for (int event = FIRST_EVENT; event <= last && !error; event++)
        if (callbacks[event - FIRST_EVENT])
            error = jvmti_enable_event(jvmti, event);
    return !error;
}

static bool attach(struct java_env *vm, struct java_env *env)
{
    const uint64_t capabilities[2] = {
        1UL << CAN_TAG_OBJECTS | 1UL << CAN_GET_SOURCE_FILE_NAME | 1UL << CAN_GET_LINE_NUMBERS |
        1UL << CAN_GENERATE_MONITOR_EVENTS | 1UL << CAN_GENERATE_GARBAGE_COLLECTION_EVENTS |
        1UL << CAN_RETRANSFORM_CLASSES};
    if (vm_get_env(vm, &jvmti, JVMTI_VERSION_11) != 0)
        return false;
    if (jvm.is_build_tool)
        return listen();
    return jvmti_add_capabilities(jvmti, capabilities) == 0 &&
           hooks_start(env, jvm.uncaught_fails) && listen() && loading_start(env);
}

static bool is_build_tool(const struct java_start_arguments *arguments)
{
    static const char property[] = "-Dsun.java.command=";
    for (int i = 0; i < arguments->count; i++) {
        const char *text = arguments->options[i].text;
        if (strncmp(text, property, sizeof property - 1) != 0)
            continue;
        text += sizeof property - 1;
        const char *archive = memrchr(text, '/', strcspn(text, " "));
        return starts_with_any(archive ? archive + 1 : text, BUILD_TOOLS);
    }
    return false;
}

static void doubt(const char *why)
{
    jostle_note(JOSTLE_DOUBT, why, strlen(why));
}

static void check_build_tool(void)
{
    if (!*jvm.any_searched)
        doubt("the build tool started no JVM of its own for the tests, and is not searched itself; "
              "have it fork one (Maven: -DforkCount=1; Gradle: --no-daemon, with cleanTest), or "
              "run java directly");
}

/* The JDK's own native libraries, each known by something that it exports. */
static void hide_libraries(void)
{
    static const char *const exports[] = {
        "JNI_CreateJavaVM", "JLI_Launch", "JNU_ThrowByName", "JIMAGE_Open",
        "ZIP_Open",         "NET_Bind",   "inflateInit2_",   "Java_sun_nio_ch_IOUtil_iovMax"};
    for (size_t i = 0; i < sizeof exports / sizeof *exports; i++)
        if (jostle_exported(exports[i]))
            jostle_hide_module(jostle_exported(exports[i]));
}

static int create_vm(struct java_env **vm, struct java_env **env, void *arguments)
{
    jvm.is_build_tool = is_build_tool(arguments);
    hide_libraries();
    java_set_duty(JOSTLE_BYSTANDER);
    const int error = ((__typeof__(create_vm) *)jvm.create->original)(vm, env, arguments);
    if (error)
        return error;
    jvm.has_booted = true;
    java_thread_is_first();
    if (jvm.is_build_tool)
        atexit(check_build_tool);
    if (!attach(*vm, *env)) {
        jni_clear_exception(*env);
        java_set_duty(JOSTLE_APPLICATION);
        doubt(
            "this JVM did not let jostle put preemption points in its classes, so races on memory "
            "were not searched; use HotSpot 17 or later, or --mode free");
    } else if (!jvm.is_build_tool) {
        jvm.is_attached = *jvm.any_searched = true;
    }
    return 0;
}

static void start_thread(struct java_env *env, jobject thread)
{
    const uint32_t before = jostle_last_started();
    if (jvm.is_attached)
        hooks_thread_starting(env, thread);
    ((__typeof__(start_thread) *)jvm.start_thread->original)(env, thread);
    if (jvm.is_attached && jostle_last_started() != before)
        java_thread_started(thread);
}

static jobject declared_methods(struct java_env *env, jobject class, bool only_public)
{
    hooks_on_reflection(env, class);
    jobject methods =
        ((__typeof__(declared_methods) *)jvm.declared_methods->original)(env, class, only_public);
    if (jvm.is_attached && methods)
        loading_mend_reflection(env, class, methods);
    return methods;
}

/* With a hook on loading, the JVM reads even the classes that it has in its archive. */
static int64_t read_class(void *image, int64_t location, char *buffer, int64_t size)
{
    const struct java_thread *self = java_self_if_known();
    const bool is_searched = self && self->duty == JOSTLE_APPLICATION;
    if (is_searched)
        jostle_set_duty(JOSTLE_UNSEEN);
    size = ((__typeof__(read_class) *)jvm.read_class->original)(image, location, buffer, size);
    if (is_searched)
        jostle_set_duty(JOSTLE_APPLICATION);
    return size;
}

void jvm_enlist(const struct jostle_injector *injector, bool uncaught_fails)
{
    if (!jostle_actions_wanted() ||
        (!jostle_exported("JLI_Launch") && !jostle_exported("JNI_CreateJavaVM")))
        return;
    jvm.uncaught_fails = uncaught_fails;
    jvm.any_searched = jostle_run_state(injector);
    jvm.create = jostle_replace("JNI_CreateJavaVM", (void *)create_vm);
    jvm.start_thread = jostle_replace("JVM_StartThread", (void *)start_thread);
    jvm.declared_methods = jostle_replace("JVM_GetClassDeclaredMethods", (void *)declared_methods);
    jvm.read_class = jostle_replace("JIMAGE_GetResource", (void *)read_class);
    if (jostle_exported("JLI_Launch")) /* the launcher does nothing but start the JVM */
        jostle_set_duty(JOSTLE_BYSTANDER);
    jostle_script_attach();
    jostle_subscribe(JOSTLE_LOADED | JOSTLE_WOKEN | JOSTLE_FAILED);
}

void jvm_on_event(struct jostle_event *event)
{
    const struct java_thread *self = java_self_if_known();
    if (event->kind == JOSTLE_LOADED && jvm.create->address)
        hide_libraries();
    else if (event->kind == JOSTLE_FAILED && self)
        call_stack_note(self->stack, self->name, JOSTLE_BACKTRACE);
    else if (event->kind == JOSTLE_WOKEN && strcmp(event->operation, "thread start") == 0 &&
             jostle_event_is_hidden())
        java_thread_keeps_house(!jvm.has_booted);
}
