/* A runtime with a global lock, which reports the actions of a made-up script, toy.script. It can
 * switch threads only between lines. Usage: toy_runtime race|guarded|cycle */
/* Build with: -fPIE -pie */
#include <jostle.h>
#include <pthread.h>
#include <string.h>

#pragma weak jostle_act
#pragma weak jostle_acted
#pragma weak jostle_hide_module
#pragma weak jostle_script_attach
#pragma weak jostle_script_frame

static pthread_mutex_t global = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static const char *const lock_names[] = {"left", "right"};
static const char *mode;
static int total;

/* Like an interpreter's own instructions, libc's are no points. */
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

static void step_aside(void (*stop)(void))
{
    pthread_mutex_unlock(&global);
    stop();
    pthread_mutex_lock(&global);
}

static struct jostle_action action(enum jostle_action_kind kind, int line, const void *object,
                                   const char *name)
{
    return (struct jostle_action){.kind = kind,
                                  .place = (uint64_t)line,
                                  .object = (uintptr_t)object,
                                  .is_passing = kind != JOSTLE_LINE,
                                  .step_aside = step_aside,
                                  .frame = jostle_script_frame(0, "toy.script", line, "f", false),
                                  .name = name};
}

static void run_line(enum jostle_action_kind kind, int line, void *object, const char *name)
{
    const struct jostle_action start = action(JOSTLE_LINE, line, NULL, NULL);
    const struct jostle_action work = action(kind, line, object, name);
    jostle_act(&start);
    jostle_act(&work);
    if (kind == JOSTLE_LOCK) {
        pthread_mutex_unlock(&global);
        pthread_mutex_lock(object);
        pthread_mutex_lock(&global);
        jostle_acted(&work, true);
    } else if (kind == JOSTLE_UNLOCK) {
        pthread_mutex_unlock(object);
    }
}

static void *run_script(void *second)
{
    const int count = strcmp(mode, "race") == 0 ? 0 : 2;
    const int turned = second && strcmp(mode, "cycle") == 0;
    pthread_mutex_lock(&global);
    for (int i = 0; i < count; i++)
        run_line(JOSTLE_LOCK, 1 + i, &locks[i ^ turned], lock_names[i ^ turned]);
    run_line(JOSTLE_READ, 3, &total, "total");
    int seen;
    copy(&seen, &total, sizeof seen);
    run_line(JOSTLE_WRITE, 4, &total, "total");
    copy(&total, &(int){seen + 1}, sizeof total);
    for (int i = 0; i < count; i++)
        run_line(JOSTLE_UNLOCK, 5 + i, &locks[i], lock_names[i]);
    pthread_mutex_unlock(&global);
    return NULL;
}

int main(int argc, char **argv)
{
    mode = argv[argc - 1];
    jostle_script_attach();
    jostle_hide_module(&global);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run_script, i ? &total : NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return total != 2;
}
