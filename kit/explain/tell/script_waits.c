/* A script's locks, conditions and queues: who holds and who waits, as the language sees it. */
#include "explain/code/source.h"
#include "story.h"

enum { MOST_WAITERS = 3, LONGEST_CYCLE = 8 };

enum call_effect {
    CALL_OTHER,
    CALL_LOCKS,
    CALL_LOCKS_FOR_BLOCK, /* until it returns */
    CALL_UNLOCKS,
    CALL_LENDS, /* gives the lock up until it returns */
    CALL_WAITS,
    CALL_JOINS,
    CALL_WAKES
};

static const struct call {
    const char *method;
    enum call_effect effect;
    const char *verb;
} calls[] = {
    {"#lock", CALL_LOCKS, "locks"},
    {"#enter", CALL_LOCKS, "locks"},
    {"#mon_enter", CALL_LOCKS, "locks"},
    {"#acquire", CALL_LOCKS, "locks"},
    {"#synchronize", CALL_LOCKS_FOR_BLOCK, "locks"},
    {"#mon_synchronize", CALL_LOCKS_FOR_BLOCK, "locks"},
    {"#unlock", CALL_UNLOCKS, "unlocks"},
    {"Monitor#exit", CALL_UNLOCKS, "unlocks"},
    {"#mon_exit", CALL_UNLOCKS, "unlocks"},
    {"#release", CALL_UNLOCKS, "unlocks"},
    {"Mutex#sleep", CALL_LENDS, "sleeps on"},
    {"#wait_for_cond", CALL_LENDS, "waits on a condition of"},
    {"#wait", CALL_WAITS, "waits on"},
    {"#pop", CALL_WAITS, "waits to pop from"},
    {"#join", CALL_JOINS, "joins"},
    {"#value", CALL_JOINS, "joins"},
    {"#signal", CALL_WAKES, "signals"},
    {"#broadcast", CALL_WAKES, "signals"},
    {"#push", CALL_WAKES, "pushes to"},
    {"#close", CALL_WAKES, "closes"},
    {"#raise", CALL_WAKES, "raises an exception in"},
    {"#kill", CALL_WAKES, "kills"},
    {"#wakeup", CALL_WAKES, "wakes"},
    {"", CALL_OTHER, "calls a method of"},
};

static const struct call *call_of(const struct script_act *act)
{
    const struct call *call = calls;
    while (!g_str_has_suffix(act->name, call->method))
        call++;
    return call;
}

bool script_call_wakes(const struct script_act *act)
{
    return call_of(act)->effect == CALL_WAKES;
}

static uint32_t thread_known_as(const struct script *script, uint64_t object,
                                const struct script_act *when)
{
    uint32_t thread = INDEX_NONE;
    for (const struct script_act *act = script->acts;
         act < script->acts + script->count && (act < when || thread == INDEX_NONE); act++)
        thread = act->kind == SCRIPT_THREAD && act->object == object ? act->thread : thread;
    return thread;
}

uint32_t script_call_victim(const struct script *script, const struct script_act *act)
{
    const bool interrupts = act->kind == SCRIPT_CALL && (g_str_equal(act->name, "Thread#raise") ||
                                                         g_str_equal(act->name, "Thread#kill"));
    const uint32_t thread = interrupts ? thread_known_as(script, act->object, act) : INDEX_NONE;
    return thread == act->thread ? INDEX_NONE : thread;
}

/* An object keeps the name that it first gets, and two objects never share one. */
static const char *receiver_words(struct story *story, const struct script_act *act)
{
    struct script *script = story->evidence->script;
    if (g_str_has_prefix(act->name, "Thread#"))
        return story_thread(story, thread_known_as(script, act->object, act));
    FINDING_EACH (event, event, story->finding->events)
        if (event->footprint.start == act->object && event->object != INDEX_NONE &&
            act->object & OBJECT_IN_SCRIPT)
            return story_object(story, event->object);
    const char *words = g_hash_table_lookup(story->receivers, (void *)act->object);
    if (words)
        return words;
    const char *method = strrchr(act->name, '#');
    const char *colon = strrchr(act->name, ':');
    const char *class = colon ? colon + 1 : act->name;
    g_autofree char *name =
        source_receiver_name(script_act_source(script, act), method ? method + 1 : "");
    const char *stem = name ? story_format(story, "`%s`", name)
                            : story_format(story, "the %.*s", (int)strcspn(class, "#"), class);
    g_autoptr(GList) taken = g_hash_table_get_values(story->receivers);
    words = stem;
    for (unsigned number = 2; g_list_find_custom(taken, words, (GCompareFunc)strcmp); number++)
        words = story_format(story, "%s #%u", stem, number);
    g_hash_table_insert(story->receivers, (void *)act->object, (void *)words);
    return words;
}

const char *story_call(struct story *story, const struct script_act *act)
{
    return story_format(story, "%s %s", call_of(act)->verb, receiver_words(story, act));
}

struct holding {
    const struct script_act *taking;
    unsigned depth; /* a Monitor may be entered again */
    bool is_lent;
};

/* The state of all locks and threads after some act. */
struct locking {
    const struct script *script;
    uint32_t threads;
    const struct script_act **pending; /* for each thread, the call that it may be blocked in */
    const struct script_act *
        *joins;           /* and the join that it is in, which may run lines of its own */
    GHashTable *holdings; /* from a lock and a thread */
    GHashTable *holders;  /* from a lock to its holding */
};

static struct holding *holding_of(struct locking *locking, uint64_t lock, uint32_t thread)
{
    void *key = (void *)hash_mix(lock, (uint64_t)thread << 48);
    struct holding *holding = g_hash_table_lookup(locking->holdings, key);
    if (!holding)
        g_hash_table_insert(locking->holdings, key, holding = g_new0(struct holding, 1));
    return holding;
}

static bool takes_lock(const struct script_act *act)
{
    return call_of(act)->effect == CALL_LOCKS || call_of(act)->effect == CALL_LOCKS_FOR_BLOCK;
}

/* Any thread may release one of Python's locks. */
static void release(struct locking *locking, const struct script_act *act)
{
    struct holding *holding = g_hash_table_lookup(locking->holders, (void *)act->object);
    if (holding &&
        (holding->taking->thread == act->thread || g_str_has_prefix(act->name, "Lock#")) &&
        --holding->depth == 0)
        g_hash_table_remove(locking->holders, (void *)act->object);
}

/* A thread that goes on from a call that takes a lock has it, unless the call failed. */
static void end_pending(struct locking *locking, const struct script_act *next)
{
    const struct script_act *call = g_steal_pointer(&locking->pending[next->thread]);
    if (!call || !takes_lock(call) || next->kind == SCRIPT_RAISE ||
        (next->kind == SCRIPT_RETURN && next->name[0] && !next->object))
        return;
    struct holding *holding = holding_of(locking, call->object, call->thread);
    if (g_hash_table_lookup(locking->holders, (void *)call->object) != holding)
        *holding = (struct holding){call, 0, false};
    holding->depth++;
    g_hash_table_insert(locking->holders, (void *)call->object, holding);
}

static void read_act(struct locking *locking, const struct script_act *act)
{
    if (act->kind >= SCRIPT_THREAD)
        return;
    const enum call_effect effect =
        act->kind == SCRIPT_CALL || act->kind == SCRIPT_RETURN ? call_of(act)->effect : CALL_OTHER;
    const struct script_act *outer = locking->pending[act->thread];
    /* A wait on a condition is made of further calls, of which the first says most. */
    const bool is_inner = act->kind == SCRIPT_CALL && outer && !takes_lock(outer);
    if (!is_inner)
        end_pending(locking, act);
    if (act->kind == SCRIPT_CALL && !is_inner && effect != CALL_OTHER && effect != CALL_UNLOCKS &&
        effect != CALL_WAKES)
        locking->pending[act->thread] = act;
    if (effect == CALL_JOINS)
        locking->joins[act->thread] = act->kind == SCRIPT_CALL ? act : NULL;
    if (effect == (act->kind == SCRIPT_CALL ? CALL_UNLOCKS : CALL_LOCKS_FOR_BLOCK))
        release(locking, act);
    if (effect == CALL_LENDS) {
        struct holding *holding = holding_of(locking, act->object, act->thread);
        holding->is_lent = act->kind == SCRIPT_CALL;
        if (!holding->is_lent && holding->taking)
            g_hash_table_insert(locking->holders, (void *)act->object, holding);
    }
}

/* How the lock that a thread waits for was taken, or NULL. */
static const struct script_act *awaited_taking(const struct locking *locking, uint32_t thread)
{
    const struct script_act *wait = locking->pending[thread];
    const struct holding *holding =
        wait && takes_lock(wait) ? g_hash_table_lookup(locking->holders, (void *)wait->object)
                                 : NULL;
    return holding && !holding->is_lent && holding->taking->thread != thread ? holding->taking
                                                                             : NULL;
}

static uint32_t awaited_thread(const struct locking *locking, uint32_t thread)
{
    const struct script_act *join = locking->joins[thread];
    const struct script_act *taking = awaited_taking(locking, thread);
    return taking ? taking->thread
           : join ? thread_known_as(locking->script, join->object, join)
                  : INDEX_NONE;
}

static bool is_on_cycle(const struct locking *locking, uint32_t first)
{
    uint32_t thread = first;
    for (unsigned length = 0;
         length < LONGEST_CYCLE && (thread = awaited_thread(locking, thread)) != INDEX_NONE;
         length++)
        if (thread == first)
            return true;
    return false;
}

/* Ruby's locks have no timeout, so a cycle of them is final at once. Python's may be only tried. */
static bool cycle_is_final(const struct locking *locking, uint32_t first)
{
    uint32_t thread = first;
    do {
        if (!locking->pending[thread] || g_str_has_prefix(locking->pending[thread]->name, "Lock#"))
            return false;
    } while ((thread = awaited_thread(locking, thread)) != first);
    return true;
}

static void tell_cycle(struct story *story, const struct locking *locking, uint32_t first)
{
    const char *cycle = story_thread(story, first);
    uint32_t thread = first;
    do {
        const struct script_act *taking = awaited_taking(locking, thread);
        const struct script_act *wait = taking ? locking->pending[thread] : locking->joins[thread];
        const uint32_t next = awaited_thread(locking, thread);
        if (taking)
            story_tell_act(story, taking, NULL);
        story_tell_act(story, wait,
                       taking
                           ? story_format(story, "%s waits for %s%s, which %s %s.",
                                          story_thread(story, thread), receiver_words(story, wait),
                                          story_at(story, script_act_location(wait)),
                                          story_thread(story, next),
                                          taking < wait ? "holds" : "will get first")
                           : NULL);
        cycle = story_format(story, "%s -> %s", cycle, story_thread(story, next));
        thread = next;
    } while (thread != first);
    if (story->finding->failure.kind != FAILURE_DEADLOCK)
        story->finding->diagnosis = g_strdup("deadlock");
    story_tell(story, story->finding->steps, INDEX_NONE, INDEX_NONE,
               story_format(story, "Deadlock: each waits for the next in the cycle %s.", cycle));
}

static void tell_stuck(struct story *story, const struct script_act *wait, const char *until)
{
    const struct script_act *first = story->evidence->script->acts;
    const char *doing = takes_lock(wait)
                            ? story_format(story, "waits for %s", receiver_words(story, wait))
                            : story_call(story, wait);
    story_tell_act(story, wait,
                   story_format(story, "%s %s%s, %s.", story_thread(story, wait->thread), doing,
                                story_at(story, script_act_location(wait)), until));
    for (const struct script_act *act = wait;
         call_of(wait)->effect == CALL_WAITS && act-- > first;) {
        if (act->kind == SCRIPT_CALL && act->object == wait->object && script_call_wakes(act)) {
            story_tell_act(story, act,
                           story_format(story, "%s %s, for the last time before %s waits.",
                                        story_thread(story, act->thread), story_act(story, act),
                                        story_thread(story, wait->thread)));
            explain_script_last_line(story, act);
            break;
        }
    }
}

/* The waits in which threads were stuck when the script gave up on them. */
struct standstill {
    const struct script_act *waits[MOST_WAITERS];
    size_t count;
    const char *until;
};

static void note_standstill(struct story *story, const struct locking *locking,
                            const struct script_act *act, struct standstill *standstill)
{
    const bool is_fatal = act->kind == SCRIPT_RAISE && g_str_equal(act->name, "fatal");
    const bool leaves_join = act->kind == SCRIPT_RETURN && call_of(act)->effect == CALL_JOINS &&
                             locking->pending[act->thread];
    const uint32_t joined = leaves_join ? awaited_thread(locking, act->thread) : INDEX_NONE;
    if (is_fatal ? !locking->pending[act->thread]
                 : joined == INDEX_NONE || !locking->pending[joined] || standstill->count > 1)
        return;
    *standstill = (struct standstill){
        .until = is_fatal ? "and is still waiting when Ruby finds that no thread can run"
                          : story_format(story, "and is still waiting when %s stops waiting for it",
                                         story_thread(story, act->thread))};
    for (uint32_t i = 0; i < locking->threads && standstill->count < MOST_WAITERS; i++)
        if (is_fatal ? locking->pending[i] && call_of(locking->pending[i])->effect != CALL_JOINS
                     : i == joined)
            standstill->waits[standstill->count++] = locking->pending[i];
}

bool explain_script_waits(struct story *story)
{
    const struct script *script = story->evidence->script;
    struct locking locking = {script,
                              story->finding->threads->len,
                              g_new0(const struct script_act *, story->finding->threads->len + 1),
                              g_new0(const struct script_act *, story->finding->threads->len + 1),
                              g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              g_hash_table_new(NULL, NULL)};
    struct standstill standstill = {0};
    uint32_t on_cycle = INDEX_NONE;
    for (const struct script_act *act = script->acts;
         script->is_whole && act < script->acts + script->count && on_cycle == INDEX_NONE; act++) {
        note_standstill(story, &locking, act, &standstill);
        read_act(&locking, act);
        if (locking.pending[act->thread] == act && is_on_cycle(&locking, act->thread) &&
            cycle_is_final(&locking, act->thread))
            on_cycle = act->thread;
    }
    for (uint32_t i = 0; i < locking.threads && on_cycle == INDEX_NONE; i++)
        on_cycle = FINDING_ITEM(story->finding->threads, thread, i)->state == THREAD_BLOCKED &&
                           is_on_cycle(&locking, i)
                       ? i
                       : INDEX_NONE;
    if (on_cycle != INDEX_NONE)
        tell_cycle(story, &locking, on_cycle);
    for (size_t i = 0; on_cycle == INDEX_NONE && i < standstill.count; i++)
        tell_stuck(story, standstill.waits[i], standstill.until);
    g_hash_table_unref(locking.holders);
    g_hash_table_unref(locking.holdings);
    g_free(locking.joins);
    g_free(locking.pending);
    return on_cycle != INDEX_NONE;
}

void explain_script_wait(struct story *story, const struct script_act *last)
{
    const struct script_act *wait = last;
    while (wait > story->evidence->script->acts && wait->kind == SCRIPT_CALL &&
           wait[-1].kind == SCRIPT_CALL && wait[-1].thread == wait->thread &&
           !takes_lock(&wait[-1]))
        wait--;
    const struct call_path *frame = callers_script_frame(wait->callers, wait->path);
    /* Python's conditions, events and joins are all made of locks, which only its library sees. */
    if (wait->kind == SCRIPT_CALL &&
        !(g_str_has_prefix(wait->name, "Lock#") && frame->frame == FRAME_IN_SCRIPT_LIBRARY))
        tell_stuck(story, wait, "for ever");
    else
        story_tell_act(story, last,
                       story_format(story, "%s waits%s, for ever.",
                                    story_thread(story, last->thread),
                                    story_at(story, script_act_location(last))));
}
