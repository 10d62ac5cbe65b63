#include "words.h"
#include "events.h"

#include "base/quote.h"

#include <inttypes.h>

bool frame_is_own(const struct finding_frame *frame)
{
    return frame->file && frame->line && !is_system_source(frame->file);
}

bool frames_share_line(const struct finding_frame *a, const struct finding_frame *b)
{
    return a && b && a->line == b->line && g_strcmp0(a->file, b->file) == 0;
}

const struct finding_frame *location_frame(const struct finding *finding, uint32_t location)
{
    const struct finding_frame *last = NULL;
    if (location == INDEX_NONE)
        return NULL;
    FINDING_EACH (frame, frame, FINDING_ITEM(finding->locations, location, location)->frames) {
        last = frame;
        if (frame_is_own(frame) && !frame->wrapper)
            break;
    }
    return last;
}

bool location_is_own(const struct finding *finding, uint32_t location)
{
    const struct finding_frame *frame = location_frame(finding, location);
    return frame && frame_is_own(frame);
}

bool location_is_collectors(const struct finding *finding, uint32_t location)
{
    if (location == INDEX_NONE)
        return false;
    FINDING_EACH (frame, frame, FINDING_ITEM(finding->locations, location, location)->frames)
        if (g_strcmp0(frame->function, "runtime.gcAssistAlloc") == 0 ||
            g_strcmp0(frame->function, "runtime.gcStart") == 0)
            return true;
    return false;
}

bool goroutine_awaits_collector(const struct finding *finding, const struct finding_thread *thread)
{
    return thread->is_goroutine && thread->state != THREAD_ENDED && thread->stack->len &&
           location_is_collectors(finding, g_array_index(thread->stack, uint32_t, 0));
}

bool location_is_in_script(const struct finding *finding, uint32_t location)
{
    return location != INDEX_NONE &&
           FINDING_ITEM(finding->locations, location, location)->module == INDEX_NONE;
}

uint32_t stack_own_location(const struct finding *finding, const GArray *stack, uint32_t otherwise)
{
    for (guint i = 0; i < stack->len; i++)
        if (location_is_own(finding, g_array_index(stack, uint32_t, i)))
            return g_array_index(stack, uint32_t, i);
    return otherwise;
}

const char *short_path(const struct finding *finding, const char *file)
{
    const char *directory = finding->target->directory;
    if (directory && g_str_has_prefix(file, directory) && file[strlen(directory)] == '/')
        return file + strlen(directory) + 1;
    return file;
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static char *module_words(const struct finding *finding, uint32_t index)
{
    const struct finding_location *location =
        index == INDEX_NONE ? NULL : FINDING_ITEM(finding->locations, location, index);
    if (!location || location->module == INDEX_NONE)
        return g_strdup("an unknown place");
    return g_strdup_printf(
        "%s+0x%" PRIx64, file_name(FINDING_ITEM(finding->modules, module, location->module)->path),
        location->address);
}

char *frame_words(const struct finding *finding, uint32_t location, guint index)
{
    const GArray *frames = location == INDEX_NONE
                               ? NULL
                               : FINDING_ITEM(finding->locations, location, location)->frames;
    if (!frames || index >= frames->len)
        return module_words(finding, location);
    const struct finding_frame *frame = FINDING_ITEM(frames, frame, index);
    g_autofree char *place =
        !frame->file  ? module_words(finding, location)
        : frame->line ? g_strdup_printf("%s:%u", short_path(finding, frame->file), frame->line)
                      : g_strdup(short_path(finding, frame->file));
    return g_strdup_printf("%s  %s%s", frame->function ? frame->function : "?", place,
                           index + 1 < frames->len && !frame->called ? " (inlined)" : "");
}

char *location_words(const struct finding *finding, uint32_t location)
{
    const struct finding_frame *frame = location_frame(finding, location);
    if (frame && frame->file && frame->line)
        return g_strdup_printf("%s:%u", file_name(frame->file), frame->line);
    if (frame && frame->function)
        return g_strdup_printf("`%s`+0x%" PRIx64, frame->function,
                               FINDING_ITEM(finding->locations, location, location)->offset);
    return module_words(finding, location);
}

char *thread_words(const struct finding *finding, uint32_t thread)
{
    if (thread == INDEX_NONE)
        return g_strdup("a thread");
    const char *name = FINDING_ITEM(finding->threads, thread, thread)->name;
    return name ? g_strdup_printf("T%u (%s)", finding_thread_number(finding, thread), name)
                : g_strdup_printf("T%u", finding_thread_number(finding, thread));
}

char *object_words(const struct finding *finding, uint32_t index)
{
    if (index == INDEX_NONE)
        return NULL;
    const struct finding_object *object = FINDING_ITEM(finding->objects, object, index);
    return object->named ? g_strdup_printf("`%s`", object->name) : g_strdup(object->name);
}

/* The forms of each verb, and what follows it when the object is not known. */
static const struct verb {
    const char *forms[2];
    const char *otherwise;
} verbs[OPERATION_COUNT] = {
    [OP_LOAD] = {{"reads", "reading"}, "memory"},
    [OP_STORE] = {{"writes", "writing"}, "memory"},
    [OP_ATOMIC] = {{"atomically updates", "atomically updating"}, "memory"},
    [OP_PAUSE] = {{"spins", "spinning"}, NULL},
    [OP_FREE] = {{"frees the block that holds", "freeing the block that holds"}, "some memory"},
    [OP_MUTEX_LOCK] = {{"locks", "locking"}, "a mutex"},
    [OP_MUTEX_UNLOCK] = {{"unlocks", "unlocking"}, "a mutex"},
    [OP_READ_LOCK] = {{"read-locks", "read-locking"}, "a lock"},
    [OP_WRITE_LOCK] = {{"write-locks", "write-locking"}, "a lock"},
    [OP_RW_UNLOCK] = {{"unlocks", "unlocking"}, "a lock"},
    [OP_SPIN_LOCK] = {{"locks", "locking"}, "a spinlock"},
    [OP_SPIN_UNLOCK] = {{"unlocks", "unlocking"}, "a spinlock"},
    [OP_COND_WAIT] = {{"waits on", "waiting on"}, "a condition variable"},
    [OP_COND_SIGNAL] = {{"signals", "signalling"}, "a condition variable"},
    [OP_SEM_WAIT] = {{"waits on", "waiting on"}, "a semaphore"},
    [OP_SEM_POST] = {{"posts", "posting"}, "a semaphore"},
    [OP_BARRIER] = {{"waits at", "waiting at"}, "a barrier"},
    [OP_ONCE] = {{"passes", "passing"}, "a once flag"},
    [OP_FUTEX_WAIT] = {{"waits on", "waiting on"}, "a futex"},
    [OP_FUTEX_WAKE] = {{"wakes", "waking"}, "a futex"},
    [OP_THREAD_CREATE] = {{"starts", "starting"}, "a thread"},
    [OP_FORK] = {{"forks", "forking"}, "a process"},
    [OP_THREAD_START] = {{"starts", "starting"}, NULL},
    [OP_THREAD_EXIT] = {{"ends", "ending"}, NULL},
    [OP_JOIN] = {{"joins", "joining"}, "a thread"},
    [OP_DETACH] = {{"detaches", "detaching"}, "a thread"},
    [OP_CANCEL] = {{"cancels", "cancelling"}, "a thread"},
    [OP_EXEC] = {{"executes a program", "executing a program"}, NULL},
    [OP_PROCESS_EXIT] = {{"exits", "exiting"}, NULL},
    [OP_CHILD_WAIT] = {{"waits for a child", "waiting for a child"}, NULL},
    [OP_SLEEP] = {{"sleeps", "sleeping"}, NULL},
    [OP_YIELD] = {{"yields", "yielding"}, NULL},
    [OP_CLOCK] = {{"reads the clock", "reading the clock"}, NULL},
    [OP_POLL] = {{"waits in poll", "waiting in poll"}, NULL},
    [OP_EPOLL] = {{"waits in epoll", "waiting in epoll"}, NULL},
    [OP_SIGNAL_SEND] = {{"sends a signal", "sending a signal"}, NULL},
    [OP_SIGNAL_WAIT] = {{"waits for a signal", "waiting for a signal"}, NULL},
    [OP_HOOK] = {{"enters a hook", "entering a hook"}, NULL},
    [OP_MARK] = {{"passes a mark", "passing a mark"}, NULL},
    [OP_READ] = {{"reads from", "reading from"}, "a descriptor"},
    [OP_WRITE] = {{"writes to", "writing to"}, "a descriptor"},
    [OP_ACCEPT] = {{"accepts on", "accepting on"}, "a socket"},
    [OP_CONNECT] = {{"connects", "connecting"}, "a socket"},
    [OP_CLOSE] = {{"closes", "closing"}, "a descriptor"},
    [OP_FILE_LOCK] = {{"takes or drops a lock on", "taking or dropping a lock on"}, "a file"},
    [OP_FILE_LOOK] = {{"looks at", "looking at"}, "a file"},
    [OP_FILE_CHANGE] = {{"opens or changes", "opening or changing"}, "a file"},
    [OP_OTHER_WAIT] = {{"waits", "waiting"}, NULL},
    [OP_LINE] = {{"goes on", "going on"}, NULL},
    [OP_MAY_READ] = {{"runs a line that uses", "running a line that uses"}, "a variable"},
    [OP_MAY_WRITE] = {{"runs a line that changes", "running a line that changes"}, "a variable"},
    [OP_QUEUE_PUT] = {{"adds to", "adding to"}, "a queue"},
    [OP_QUEUE_TAKE] = {{"takes from", "taking from"}, "a queue"},
    [OP_CHANNEL_SEND] = {{"sends on", "sending on"}, "a nil channel"},
    [OP_CHANNEL_RECEIVE] = {{"receives from", "receiving from"}, "a nil channel"},
    [OP_CHANNEL_CLOSE] = {{"closes", "closing"}, "a nil channel"},
    [OP_SELECT] = {{"selects on", "selecting on"}, "no channel"},
    [OP_GROUP_ADD] = {{"changes the count of", "changing the count of"}, "a wait group"},
    [OP_GROUP_WAIT] = {{"waits for", "waiting for"}, "a wait group"},
    [OP_TIMER_SET] = {{"stops or resets", "stopping or resetting"}, "a timer"},
};

char *operation_words(const struct finding *finding, uint32_t operation, uint32_t object,
                      enum verb_form form)
{
    const struct verb *verb = &verbs[operation < OPERATION_COUNT ? operation : OP_NONE];
    if (!verb->forms[form])
        return g_strdup(form == VERB_ING ? "making a call" : "makes a call");
    g_autofree char *name = verb->otherwise ? object_words(finding, object) : NULL;
    if (operation == OP_FREE && name && g_str_has_prefix(name, "memory "))
        return g_strjoin(" ", form == VERB_ING ? "freeing" : "frees", name, NULL);
    return g_strjoin(" ", verb->forms[form], name ? name : verb->otherwise, NULL);
}

char *event_words(const struct finding *finding, const struct finding_event *event)
{
    const char *stage = event->operation == OP_STORE          ? NULL
                        : event_is_delay(finding, event)      ? "is delayed in"
                        : event_is_wait(event)                ? "blocks in"
                        : event->aspect == ASPECT_AFTER       ? "is done"
                        : event->operation == OP_THREAD_START ? NULL
                        : event->aspect == ASPECT_WOKEN       ? "wakes from"
                                                              : NULL;
    g_autofree char *words =
        operation_words(finding, event->operation, event->object, stage ? VERB_ING : VERB_PRESENT);
    return stage ? g_strconcat(stage, " ", words, NULL) : g_steal_pointer(&words);
}

static char *blocked_words(const struct finding *finding, uint32_t index)
{
    const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, index);
    g_autofree char *object = object_words(finding, thread->object);
    g_autofree char *doing =
        operation_words(finding, thread->operation, thread->object, VERB_PRESENT);
    /* A script's thread is parked on one of the interpreter's own objects. */
    if (thread->backtraces->len && thread->object != INDEX_NONE && thread->holder == INDEX_NONE &&
        object_kind_of(thread->operation) == OBJECT_MEMORY &&
        !FINDING_ITEM(finding->objects, object, thread->object)->named &&
        !location_is_in_script(finding, thread->location))
        return g_strdup("waits");
    if (thread->operation == OP_JOIN && object)
        return g_strdup_printf("waits for %s to end", object);
    g_autofree char *wait = operation_effects(thread->operation) & EFFECT_LOCK && object
                                ? g_strdup_printf("waits for %s", object)
                            : g_str_has_prefix(doing, "waits") || thread->operation == OP_SLEEP
                                ? g_strdup(doing)
                                : g_strdup_printf("blocks as it %s", doing);
    if (thread->holder == INDEX_NONE)
        return g_steal_pointer(&wait);
    if (thread->holder == index)
        return g_strdup_printf("%s, which it already holds", wait);
    const struct finding_thread *holder = FINDING_ITEM(finding->threads, thread, thread->holder);
    if (thread->operation == OP_READ_LOCK && holder->state == THREAD_BLOCKED &&
        holder->operation == OP_WRITE_LOCK && holder->object == thread->object &&
        holder->holder != thread->holder)
        return g_strdup_printf("%s, which T%u has asked to write-lock", wait,
                               finding_thread_number(finding, thread->holder));
    const bool ended = holder->state == THREAD_ENDED;
    return g_strdup_printf("%s, which T%u %s", wait, finding_thread_number(finding, thread->holder),
                           ended ? "held when it ended" : "holds");
}

char *state_words(const struct finding *finding, uint32_t index)
{
    const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, index);
    if (thread->state == THREAD_ENDED)
        return g_strdup("has ended");
    if (index == finding->culprit && finding->failure.kind != FAILURE_DEADLOCK &&
        finding->failure.kind != FAILURE_LIVELOCK && finding->failure.kind != FAILURE_TIMEOUT)
        return g_strdup("fails");
    if (index == finding->culprit && !thread->spinning && thread->state != THREAD_BLOCKED)
        return g_strdup("is running");
    if (thread->spinning)
        return g_strdup("spins");
    if (thread->state == THREAD_BLOCKED)
        return blocked_words(finding, index);
    return g_strdup(thread->state == THREAD_HELD ? "is held back by the schedule"
                    : thread->state == THREAD_UNSCHEDULED && thread->operation == OP_FORK
                        ? "waits for its child to call exec"
                    : thread->state == THREAD_UNSCHEDULED ? "runs or waits outside jostle's control"
                                                          : "is ready to run");
}

char *failure_words(const struct finding *finding)
{
    const int code = finding->failure.code;
    if (finding->failure.kind == FAILURE_SIGNAL)
        return sigabbrev_np(code) ? g_strdup_printf("killed by SIG%s", sigabbrev_np(code))
                                  : g_strdup_printf("killed by signal %d", code);
    if (finding->failure.kind == FAILURE_EXIT)
        return g_strdup_printf("exit status %d", code);
    if (finding->failure.kind == FAILURE_CHECK)
        return g_strdup("failed check");
    if (finding->failure.kind == FAILURE_LEAK)
        return g_strdup(finding->sanitizer.text ? "memory leak" : "goroutine leak");
    if (finding->failure.kind == FAILURE_SANITIZER)
        return g_strdup(finding->sanitizer.problem ? finding->sanitizer.problem
                                                   : "sanitizer report");
    return g_strdup(failure_kind_name(finding->failure.kind));
}

char *title_words(const struct finding *finding)
{
    g_autofree char *failure = failure_words(finding);
    return finding->diagnosis ? g_strdup_printf("%s (%s)", finding->diagnosis, failure)
                              : g_steal_pointer(&failure);
}

char *replay_command(const struct finding *finding)
{
    if (!finding->path)
        return NULL;
    GString *command = g_string_new(NULL);
    FINDING_EACH (variable, variable, finding->environment) {
        const char *name = variable->name;
        if (!variable->needed || g_ascii_isdigit(*name) ||
            name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")])
            continue;
        g_autofree char *value =
            variable->value ? shell_word(variable->value) : g_strdup_printf("\"$%s\"", name);
        g_string_append_printf(command, "%s=%s ", name, value);
    }
    g_autofree char *path = g_strconcat(finding->path[0] == '-' ? "./" : "", finding->path, NULL);
    g_autofree char *word = shell_word(path);
    g_string_append_printf(command, "jostle replay %s", word);
    return g_string_free(command, false);
}
