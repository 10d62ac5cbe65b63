/* A thread cannot be held at a line of a script, but its time slice can end there. Ending that of a
 * thread that runs in a window hands the turn back to the one that was stopped. If that is done
 * early enough the run passes, and if too late it fails; bisection finds the line in between. */
#include "contrast.h"

enum {
    WINDOWS_TRIED = 3,
    MOST_GUESSES = 2,
    /* A range this short holds only the few lines between two of the interpreter's checks. */
    NARROW_ACTS = 16,
    FAILING_REACH = 64
};

static struct race_side side_of(const struct script_act *act, bool unreached)
{
    return (struct race_side){act->line, act->thread, script_act_location(act),
                              NULL,      act,         unreached};
}

static bool is_time_slice(const struct finding *finding, struct place choice)
{
    const GArray *injectors = finding->target->injectors;
    const uint32_t index = site_aspect(choice.site) - ASPECT_INJECTOR;
    return choice.site != SITE_NONE && index < injectors->len &&
           g_str_equal(g_array_index(injectors, struct injector_use, index).name, "timeslice");
}

/* Ends the thread's time slice at its latest choice before the act. */
static const struct run_result *switch_before(struct contrast *contrast,
                                              const struct script_act *act)
{
    const struct intervention ending = {act->choice, {.site = SITE_NONE}, ACTION_VALUE, 1};
    return trials_run(&contrast->trials, &ending, INDEX_NONE);
}

/* The lines in a window before which its threads can be switched out. */
static GPtrArray *switching_lines(const struct contrast *contrast,
                                  const struct script_window *window)
{
    const struct script *script = contrast->evidence->script;
    GPtrArray *lines = g_ptr_array_new();
    g_autoptr(GHashTable) running = g_hash_table_new(NULL, NULL);
    for (struct script_act *act = script->acts + window->start; act < script->acts + window->end;
         act++) {
        if (act->kind != SCRIPT_LINE)
            continue;
        /* The choice before a thread's first line here was made before the window. */
        if (!g_hash_table_add(running, GUINT_TO_POINTER(act->thread)) &&
            is_time_slice(contrast->finding, act->choice))
            g_ptr_array_add(lines, act);
    }
    return lines;
}

/* The index of the window's first line that a trial did not start before `resumption`. */
static guint first_put_off(const struct script *script, const struct script_window *window,
                           const struct order *order, const struct script_act *resumption)
{
    guint index = window->start;
    while (index < window->end &&
           (script->acts[index].kind != SCRIPT_LINE ||
            order_puts_first(order, script->acts[index].line, resumption->line)))
        index++;
    return index;
}

/* The first of the relations that `order` has the other way round; else `otherwise`, if that is.
 * Without `otherwise` the choice is wide, and one of the two lines must change what they share. */
static bool add_reversed(struct contrast *contrast, const GArray *relations,
                         const struct order *order, const struct script_relation *otherwise)
{
    for (guint i = 0; i < relations->len + (otherwise != NULL); i++) {
        const struct script_relation *relation =
            i < relations->len ? &g_array_index(relations, struct script_relation, i) : otherwise;
        const bool own_first = relation->own < relation->other;
        const struct race race = {side_of(own_first ? relation->own : relation->other, false),
                                  side_of(own_first ? relation->other : relation->own, false),
                                  relation->name};
        if ((otherwise || relation->changes) &&
            order_puts_first(order, race.later.happening, race.earlier.happening)) {
            g_array_append_val(contrast->evidence->races, race);
            return true;
        }
    }
    return false;
}

/* Runs are few, so the line to try next is the likeliest in the range, and then one just after it.
 * Only without any is it the middle one. */
static guint next_probe(const GPtrArray *lines, const GArray *relations, guint low, guint high)
{
    for (guint i = 0; i < MIN(relations->len, MOST_GUESSES); i++) {
        guint index = 0;
        while (index < lines->len &&
               lines->pdata[index] <
                   (void *)g_array_index(relations, struct script_relation, i).other)
            index++;
        /* A switch takes effect only at the interpreter's next check. */
        const guint probes[] = {index - MIN(index, 1), index + 2};
        if (low <= probes[0] && probes[0] < high)
            return probes[0];
        if (low == probes[0] + 1 && probes[1] < high)
            return probes[1];
    }
    return low + (high - low) / 2;
}

/* Without its intervention, a window is shut before its first line. */
static struct order *shut_window(struct contrast *contrast, uint32_t intervention)
{
    const struct run_result *result = trials_run(&contrast->trials, NULL, intervention);
    return trial_passed(&contrast->trials, result) ? order_new(result) : NULL;
}

static bool bisect(struct contrast *contrast, const struct script_window *window,
                   uint32_t intervention)
{
    struct script *script = contrast->evidence->script;
    const struct script_act *resumption = script_own_line(script, window, true, 0);
    g_autoptr(GPtrArray) lines = switching_lines(contrast, window);
    g_autoptr(GArray) guesses =
        script_relations(script, contrast->finding, window, window->start, window->end, true);
    g_autoptr(order_t) passing = NULL;
    guint from = window->start;
    guint to = window->end;
    for (guint low = 0, high = resumption ? lines->len : 0; low < high;) {
        const guint middle = next_probe(lines, guesses, low, high);
        const struct run_result *result = switch_before(contrast, lines->pdata[middle]);
        if (!result)
            break;
        g_autoptr(order_t) order = order_new(result);
        const guint put_off = first_put_off(script, window, order, resumption);
        if (trial_passed(&contrast->trials, result) && put_off < window->end) {
            low = middle + 1;
            from = put_off;
            order_free(passing);
            passing = g_steal_pointer(&order);
        } else {
            high = middle;
            to = trial_passed(&contrast->trials, result) ? to : put_off;
        }
    }
    if (!passing && resumption && to - from <= NARROW_ACTS)
        passing = shut_window(contrast, intervention);
    if (!passing)
        return false;
    g_autoptr(GArray) relations =
        script_relations(script, contrast->finding, window, from, MAX(to, from + 1), true);
    while (from + 1 < to && script->acts[from].kind != SCRIPT_LINE)
        from++;
    const struct script_relation first = {&script->acts[from], resumption, NULL, 0, false};
    if (!add_reversed(contrast, relations, passing, to <= from + NARROW_ACTS ? &first : NULL))
        return false;
    contrast->evidence->passing = g_steal_pointer(&passing);
    return true;
}

void flip_lines(struct contrast *contrast)
{
    const struct finding *finding = contrast->finding;
    unsigned tried = 0;
    for (guint i = finding->schedule->len; i-- > 0 && tried < WINDOWS_TRIED;) {
        const struct finding_intervention *intervention =
            FINDING_ITEM(finding->schedule, intervention, i);
        struct script_window window;
        /* A thread that is delayed does not come back before its time. */
        if ((intervention->action == ACTION_VALUE &&
             g_strcmp0(intervention->at.injector, "timeslice") != 0) ||
            !script_window_after(contrast->evidence->script, i, &window))
            continue;
        tried++;
        if (bisect(contrast, &window, i))
            return;
    }
}

void compare_lines(struct contrast *contrast)
{
    struct evidence *evidence = contrast->evidence;
    struct script_window window;
    if (!script_window_after(evidence->script, evidence->left_out, &window))
        return;
    g_autoptr(GArray) relations = script_relations(evidence->script, contrast->finding, &window,
                                                   window.start, window.end, false);
    add_reversed(contrast, relations, evidence->nearest, NULL);
}

/* The act of the failing run that is the same line as one of another run's, or NULL. */
static const struct script_act *same_line(const struct script *script,
                                          const struct script_act *line)
{
    for (const struct script_act *act = script->acts; act < script->acts + script->count; act++)
        if (act->kind == SCRIPT_LINE &&
            memcmp(&act->line.place, &line->line.place, sizeof act->line.place) == 0)
            return act;
    return NULL;
}

/* `result` passes because of its one intervention, so its window has the pair the other way round.
 */
static void take_pair_from(struct contrast *contrast, const struct run_result *result)
{
    struct evidence *evidence = contrast->evidence;
    struct script_window window;
    evidence->other_callers = callers_new(contrast->finding, evidence->locator, result->details);
    evidence->other_script = script_new(result, evidence->other_callers);
    if (!script_window_after(evidence->other_script, 0, &window))
        return;
    g_autoptr(GArray) relations = script_relations(evidence->other_script, contrast->finding,
                                                   &window, window.start, window.end, true);
    for (guint i = 0; i < relations->len; i++) {
        const struct script_relation *relation =
            &g_array_index(relations, struct script_relation, i);
        const struct script_act *own = same_line(evidence->script, relation->own);
        const struct script_act *other = same_line(evidence->script, relation->other);
        struct race race = {.later = side_of(other ? other : relation->other, !other),
                            .shared_name = relation->name};
        race.later.thread =
            finding_thread_index(contrast->finding, relation->other->line.place.thread);
        if (!own || !order_puts_first(contrast->failing, own->line, relation->other->line))
            continue;
        race.earlier = side_of(own, false);
        g_array_append_val(evidence->races, race);
        evidence->passing = order_new(result);
        return;
    }
}

/* The failing thread is the first to raise the last exception, or else the one that ends the run.
 */
static const struct script_act *failing_act(const struct script *script, uint32_t culprit)
{
    const struct script_act *raise = NULL;
    const struct script_act *last = NULL;
    for (const struct script_act *act = script->acts + script->count; act-- > script->acts;) {
        if (act->kind == SCRIPT_RAISE && (!raise || act->object == raise->object))
            raise = act;
        last = !last && act->thread == culprit ? act : last;
    }
    return raise ? raise : last;
}

void switch_failing_script(struct contrast *contrast)
{
    const struct script *script = contrast->evidence->script;
    const struct script_act *failing = failing_act(script, contrast->finding->culprit);
    unsigned distance = 0;
    for (const struct script_act *act = failing;
         act && act >= script->acts && distance < FAILING_REACH; act--) {
        if (act->thread != failing->thread || act->kind != SCRIPT_LINE ||
            !is_time_slice(contrast->finding, act->choice))
            continue;
        distance++;
        const struct run_result *result =
            is_worth_trying(distance) ? switch_before(contrast, act) : NULL;
        if (trial_passed(&contrast->trials, result)) {
            take_pair_from(contrast, result);
            return;
        }
    }
}
