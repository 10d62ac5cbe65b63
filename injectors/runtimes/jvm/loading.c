#include "loading.h"

#include "classes/calls.h"
#include "classes/rewrite.h"
#include "threads.h"

#include <jostle.h>
#include <sched.h>
#include <string.h>

/* Test runners and their helpers, whose threads and locks are not what a test is about. */
#define RUNNERS                                                                                    \
    "org/junit/ junit/ org/hamcrest/ org/opentest4j/ org/apiguardian/ org/testng/ "                \
    "org/apache/maven/surefire/ org/apache/maven/plugin/surefire/ org/gradle/ worker/org/gradle/ " \
    "org/jacoco/ net/bytebuddy/ "

enum { MOST_OPENED = 64, LONGEST_NOTE = 600 };

static jobject platform_loader;
static char short_method[LONGEST_NOTE]; /* the doubt about the first */

/* The classes whose insides have points. */
static struct {
    size_t count;
    uint64_t names[MOST_OPENED];
} opened;

enum code_owner loading_owner(struct java_env *env, const char *class, jobject loader)
{
    if (!loader || jni_is_same(env, loader, platform_loader) ||
        starts_with_any(class, "jdk/ sun/ com/sun/tools/ com/sun/source/ "))
        return CODE_OF_JDK;
    return starts_with_any(class, RUNNERS) ? CODE_OF_RUNNER : CODE_OF_APPLICATION;
}

static bool is_opened(const char *class)
{
    for (size_t i = 0; i < opened.count; i++)
        if (opened.names[i] == hash_text(0, class))
            return true;
    return false;
}

static bool has_waits(const char *class)
{
    return is_any_of(class, "java/lang/ThreadGroup java/util/concurrent/locks/LockSupport "
                            "java/util/concurrent/ForkJoinPool "
                            "java/util/concurrent/locks/AbstractQueuedSynchronizer ");
}

static enum rewriting rewriting_for(struct java_env *env, const char *class, jobject loader)
{
    const enum code_owner owner = loading_owner(env, class, loader);
    if (owner != CODE_OF_JDK)
        return owner == CODE_OF_APPLICATION ? REWRITE_ALL : REWRITE_NOTHING;
    return has_waits(class) ? REWRITE_WAITS : is_opened(class) ? REWRITE_INSIDES : REWRITE_NOTHING;
}

void loading_check_methods(void)
{
    if (short_method[0] && java_has_threads())
        jostle_note(JOSTLE_DOUBT, short_method, strlen(short_method));
}

static void note_short_method(const char *class, const char *method)
{
    if (short_method[0])
        return;
    jostle_format(short_method, sizeof short_method,
                  "%s.%s is too large for the JVM to take all its preemption points, so its races "
                  "were not searched; split it, or try --mode free as well",
                  class, method);
    loading_check_methods();
}

void loading_on_class(struct java_env *tool, struct java_env *env, jobject redefined,
                      jobject loader, const char *name, jobject domain, int size,
                      const uint8_t *bytes, int *new_size, uint8_t **new_bytes)
{
    (void)redefined;
    (void)domain;
    name = name ? name : "";
    const enum rewriting rewriting = rewriting_for(env, name, loader);
    if (rewriting == REWRITE_NOTHING)
        return;
    /* Another thread gets here meanwhile only if the turn is taken from this one. */
    static bool is_busy;
    while (__atomic_exchange_n(&is_busy, true, __ATOMIC_ACQUIRE))
        sched_yield();
    const struct rewritten result = rewrite_class(bytes, (size_t)size, rewriting);
    if (result.short_method)
        note_short_method(name, result.short_method);
    if (result.class.size && jvmti_allocate(tool, (int64_t)result.class.size, new_bytes) == 0) {
        memcpy(*new_bytes, result.class.bytes, result.class.size);
        *new_size = (int)result.class.size;
    }
    __atomic_store_n(&is_busy, false, __ATOMIC_RELEASE);
}

bool loading_start(struct java_env *env)
{
    jobject loaders = jni_find_class(env, "jdk/internal/loader/ClassLoaders");
    jmember platform = loaders ? java_field(loaders, "PLATFORM_LOADER") : NULL;
    if (!platform)
        return false;
    platform_loader = jni_new_global(env, jni_static_object_field(env, loaders, platform));
    int count = 0, wanted = 0;
    jobject *classes = NULL;
    if (jvmti_loaded_classes(jvmti, &count, &classes) != 0)
        return false;
    for (int i = 0; i < count; i++) {
        char name[LONGEST_CLASS_NAME];
        java_class_name(classes[i], name);
        if (has_waits(name))
            classes[wanted++] = classes[i];
        else
            jni_delete_local(env, classes[i]);
    }
    const bool is_done = jvmti_retransform(jvmti, wanted, classes) == 0;
    jvmti_free(jvmti, classes);
    return is_done;
}

void loading_open(struct java_env *env, jobject object)
{
    enum { MOST_ANCESTORS = 8 };
    jobject classes[MOST_ANCESTORS];
    int count = 0;
    java_class_of(env, object)->is_opened = true;
    jobject class = jni_class_of(env, object);
    char name[LONGEST_CLASS_NAME];
    for (; class && count < MOST_ANCESTORS - 1; class = jni_superclass(env, class)) {
        java_class_name(class, name);
        if (!starts_with_any(name, "java/util/ java/text/ java/lang/AbstractStringBuilder ") ||
            starts_with_any(name, "java/util/Abstract ") || is_opened(name) ||
            opened.count >= MOST_OPENED - 1)
            continue;
        opened.names[opened.count++] = hash_text(0, name);
        classes[count++] = class;
        /* A set keeps its elements in a map. */
        const char *inner = is_any_of(name, "java/util/HashSet ")   ? "java/util/HashMap"
                            : is_any_of(name, "java/util/TreeSet ") ? "java/util/TreeMap"
                                                                    : NULL;
        if (inner && !is_opened(inner)) {
            opened.names[opened.count++] = hash_text(0, inner);
            classes[count++] = jni_find_class(env, inner);
        }
    }
    if (count)
        jvmti_retransform(jvmti, count, classes);
}

void loading_mend_reflection(struct java_env *env, jobject class, jobject methods)
{
    char class_name[LONGEST_CLASS_NAME];
    java_class_name(class, class_name);
    if (!rewrite_was_synchronized(class_name, NULL, NULL))
        return;
    static jmember modifiers;
    for (int i = jni_array_length(env, methods); i-- > 0;) {
        jobject method = jni_element(env, methods, i);
        char *name = NULL, *type = NULL;
        if (!modifiers)
            modifiers = java_field(jni_class_of(env, method), "modifiers");
        if (modifiers &&
            jvmti_method_name(jvmti, jni_from_reflected_method(env, method), &name, &type, NULL) ==
                0 &&
            rewrite_was_synchronized(class_name, name, type))
            jni_set_int_field(env, method, modifiers,
                              jni_int_field(env, method, modifiers) | ACCESS_SYNCHRONIZED);
        jvmti_free(jvmti, name);
        jvmti_free(jvmti, type);
        jni_delete_local(env, method);
    }
}
