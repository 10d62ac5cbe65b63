#include "objects.h"

#include "classes/calls.h"

#include <jostle.h>
#include <string.h>

#define LOCKS "java/util/concurrent/locks/"

enum { CACHED_OBJECTS = 1024, CLASS_BUCKETS = 1024 };

/* Asking the JVM takes a lock, so its answers are kept by address until objects move. */
struct sighting {
    uintptr_t address;
    uint64_t collections;
    uint64_t identity;
    struct java_class *class;
};

struct known_class {
    uint64_t identity;
    struct java_class class;
    struct known_class *next;
};

static struct sighting *sightings;
static struct known_class **classes;
static uint64_t collections;

void java_objects_moved(void)
{
    collections++;
}

/* A reference that native code is given points to the object's address. */
static struct sighting *sight(jobject object)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    if (!sightings)
        sightings = lasting_zeros(CACHED_OBJECTS * sizeof *sightings);
    struct sighting seen = {*(const volatile uintptr_t *)object, collections, 0, NULL};
    struct sighting *slot = &sightings[(seen.address * golden >> 32) % CACHED_OBJECTS];
    if (slot->address == seen.address && slot->collections == collections)
        return slot;
    static uint64_t tagged;
    if (jvmti_tag(jvmti, object, &seen.identity) != 0 || !seen.identity)
        jvmti_set_tag(jvmti, object, seen.identity = ++tagged * golden);
    *slot = seen;
    return slot;
}

uint64_t java_identity(jobject object)
{
    return object ? sight(object)->identity : 0;
}

void java_class_name(jobject class, char name[LONGEST_CLASS_NAME])
{
    char *signature = NULL;
    name[0] = '\0';
    if (jvmti_class_signature(jvmti, class, &signature, NULL) != 0)
        return;
    jostle_format(name, LONGEST_CLASS_NAME, "%s", signature + (*signature == 'L'));
    name[strcspn(name, ";")] = '\0';
    jvmti_free(jvmti, signature);
}

jmember java_field(jobject class, const char *name)
{
    int count = 0;
    jmember *fields = NULL, found = NULL;
    jvmti_class_fields(jvmti, class, &count, &fields);
    for (int i = 0; i < count && !found; i++) {
        char *own = NULL;
        if (jvmti_field_name(jvmti, class, fields[i], &own, NULL, NULL) == 0 &&
            strcmp(own, name) == 0)
            found = fields[i];
        jvmti_free(jvmti, own);
    }
    jvmti_free(jvmti, fields);
    return found;
}

static enum class_role role_of(const char *name)
{
    if (is_any_of(name, "java/lang/Thread java/lang/VirtualThread "
                        "java/util/concurrent/ForkJoinWorkerThread "))
        return CLASS_THREAD;
    if (is_any_of(name, LOCKS "ReentrantLock " LOCKS "ReentrantReadWriteLock$WriteLock "))
        return CLASS_LOCK;
    if (is_any_of(name, LOCKS "ReentrantReadWriteLock$ReadLock "))
        return CLASS_READ_LOCK;
    if (starts_with_any(name, LOCKS " ") && strstr(name, "$ConditionObject"))
        return CLASS_CONDITION;
    if (starts_with_any(name, "java/util/concurrent/ java/util/Vector java/util/Stack "
                              "java/util/Hashtable java/util/Properties java/util/Timer "
                              "java/util/Random java/util/Collections$Synchronized "
                              "java/lang/StringBuffer "))
        return CLASS_THREAD_SAFE;
    if (starts_with_any(name, "java/util/Immutable java/util/Collections$Empty "
                              "java/util/Collections$Singleton ") ||
        (starts_with_any(name, "java/util/Abstract ") && !strchr(name, '$')))
        return CLASS_OTHER;
    return starts_with_any(name, "java/util/ java/text/ java/nio/ java/lang/StringBuilder ")
               ? CLASS_PLAIN
               : CLASS_OTHER;
}

static struct java_class describe(struct java_env *env, jobject class)
{
    char name[LONGEST_CLASS_NAME];
    java_class_name(class, name);
    const char *last = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    struct java_class described = {.name = *name == '[' ? "array" : lasting_text(last)};
    while (!starts_with_any(name, "java/ ") && (class = jni_superclass(env, class)))
        java_class_name(class, name);
    described.role = role_of(name);
    if (described.role != CLASS_OTHER)
        described.whole =
            java_field(class, starts_with_any(name, LOCKS "Reentrant ") ? "sync" : "this$0");
    return described;
}

struct java_class *java_class_of(struct java_env *env, jobject object)
{
    if (sight(object)->class)
        return sight(object)->class;
    if (!classes)
        classes = lasting_zeros(CLASS_BUCKETS * sizeof(void *));
    jobject class = jni_class_of(env, object);
    const uint64_t identity = java_identity(class);
    struct known_class **bucket = &classes[identity % CLASS_BUCKETS], *known = *bucket;
    while (known && known->identity != identity)
        known = known->next;
    if (!known) {
        const struct java_class described = describe(env, class);
        known = *bucket =
            lasting_copy(&(struct known_class){identity, described, *bucket}, sizeof *known);
    }
    return sight(object)->class = &known->class;
}

uint64_t java_whole(struct java_env *env, jobject object)
{
    jmember field = java_class_of(env, object)->whole;
    jobject whole = field ? jni_object_field(env, object, field) : NULL;
    return java_identity(whole ? whole : object);
}
