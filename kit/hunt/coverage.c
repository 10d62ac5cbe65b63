#include "coverage.h"

#include "base/message.h"
#include "runner/injectors.h"
#include "sites/sites.h"

#include <inttypes.h>

enum {
    /* More would not be read. */
    MAX_REMARKS = 16,
    /* Sites settle early, so after this many runs only one in SAMPLING is searched for new ones. */
    RUNS_IN_FULL = 256,
    SAMPLING = 64,
    /* Code without sites makes few visits, and those that start threads come early. */
    VISITS_CHECKED = 1024
};

struct coverage {
    const struct target *target;
    uint64_t runs;
    uint64_t unrepeatable_runs;
    uint64_t runs_in_place;
    uint64_t preemptions;
    uint32_t threads;
    uint32_t processes;
    uint32_t could_fire;
    bool had_choice;
    uint32_t made_code;
    bool had_script_sites;
    bool had_chance[MAX_INJECTORS];
    uint64_t faults[MAX_INJECTORS];
    GHashTable *sites;
    GHashTable *goals; /* from a name to whether it was reached */
    GPtrArray *remarks;
    char *doubt;
    bool had_threads;   /* some controlled process has had several */
    bool saw_all;       /* in some run, no process that ran freely can have had threads */
    bool surely_free;   /* in some run, one did */
    char *free_doubt;   /* which names it */
    bool checked_leaks; /* in some run, no program missed its check */
    char *leak_doubt;
};

struct coverage *coverage_new(const struct target *target)
{
    struct coverage *coverage = g_new0(struct coverage, 1);
    coverage->target = target;
    coverage->sites = g_hash_table_new(NULL, NULL);
    coverage->goals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    coverage->remarks = g_ptr_array_new_with_free_func(g_free);
    return coverage;
}

void coverage_free(struct coverage *coverage)
{
    g_hash_table_unref(coverage->sites);
    g_hash_table_unref(coverage->goals);
    g_ptr_array_unref(coverage->remarks);
    g_free(coverage->doubt);
    g_free(coverage->free_doubt);
    g_free(coverage->leak_doubt);
    g_free(coverage);
}

/* Takes `text`. */
static void add_remark(struct coverage *coverage, char *text)
{
    if (coverage->remarks->len < MAX_REMARKS &&
        !g_ptr_array_find_with_equal_func(coverage->remarks, text, g_str_equal, NULL))
        g_ptr_array_add(coverage->remarks, text);
    else
        g_free(text);
}

void coverage_add_notes(struct coverage *coverage, const struct run_result *result)
{
    for (const struct note *note = NULL; (note = run_next_note(result, note));) {
        g_autofree char *text = g_strndup(note->text, note->length);
        if (note->kind == NOTE_SUMMARY)
            add_remark(coverage, g_steal_pointer(&text));
        else if (note->kind == NOTE_DOUBT && !coverage->doubt)
            coverage->doubt = g_steal_pointer(&text);
        else if (note->kind == NOTE_GOAL && !g_hash_table_lookup(coverage->goals, text))
            g_hash_table_insert(coverage->goals, g_steal_pointer(&text),
                                GUINT_TO_POINTER(note->index));
    }
}

static void add_free_processes(struct coverage *coverage, const struct run_result *result)
{
    static const char *const troubles[] = {
        [FREE_THREADS_UNKNOWN] = "may have had threads",
        [FREE_THREADS_SOME] = "had threads or children",
        [FREE_THREADS_PEER] = "ran beside another such process, or in its parent's memory"};
    bool saw_all = true;
    for (uint32_t i = 0; i < result->totals.processes; i++) {
        const struct process_record *process = &result->processes[i];
        if (process->controlled)
            continue;
        add_remark(coverage, g_strdup_printf("'%s' could not be controlled, and ran freely",
                                             process->program));
        const uint32_t threads = MIN(process->free_threads, FREE_THREADS_PEER);
        saw_all &= threads == FREE_THREADS_NONE;
        if (threads == FREE_THREADS_NONE || coverage->surely_free)
            continue;
        coverage->surely_free = threads != FREE_THREADS_UNKNOWN;
        g_free(coverage->free_doubt);
        coverage->free_doubt = g_strdup_printf(
            "'%s', which jostle cannot control, %s, so their order was not searched; see the "
            "targets that jostle takes under Limits in its manual, or start that program outside "
            "the search",
            process->program, troubles[threads]);
    }
    coverage->saw_all |= saw_all;
}

static void add_leak_checks(struct coverage *coverage, const struct run_result *result)
{
    const struct process_record *unchecked = NULL;
    for (uint32_t i = 0; !unchecked && i < result->totals.processes; i++)
        if (result->processes[i].leaks_unchecked)
            unchecked = &result->processes[i];
    coverage->checked_leaks |= !unchecked;
    if (unchecked && !coverage->leak_doubt)
        coverage->leak_doubt = g_strdup_printf(
            "'%s' was never checked for leaks, since it ends by _exit or a signal; have it return "
            "from main or call exit, or leave out --leaks",
            unchecked->program);
}

static void check_bare_code(struct coverage *coverage, const struct run_result *result)
{
    if (coverage->target->free_mode || (result->arming && *arming_filters(result->arming)))
        return;
    for (uint32_t i = 0; !coverage->doubt && i < MIN(result->totals.visits, VISITS_CHECKED); i++) {
        const char *path = sites_module_with_bare_code(result->visits[i].site);
        if (path)
            coverage->doubt = g_strdup_printf(
                "threads run code of %s that has neither unwind tables nor symbols, where jostle "
                "cannot preempt them; test a build that is not stripped, or try --mode free",
                path);
    }
}

static void check_modules(struct coverage *coverage)
{
    const char *path = sites_unpatchable_module();
    if (path && !coverage->doubt && !coverage->target->free_mode)
        coverage->doubt = g_strdup_printf(
            "the target has threads, and jostle cannot preempt them in %s, which is written in Go "
            "or has text relocations; build it with -fPIC, or try --mode free",
            path);
}

static void check_system_calls(struct coverage *coverage)
{
    const char *path = sites_module_with_unseen_call();
    if (path && !coverage->doubt && !coverage->target->free_mode)
        coverage->doubt = g_strdup_printf(
            "%s has a system call that jostle cannot see; build it with symbols or unwind tables, "
            "or try --mode free",
            path);
}

/* A packed executable starts as a static one, and then unpacks the real program where no patch is.
 * Only for a search's first run, as a process that is used again does not exit at all. */
static void check_unseen_exits(struct coverage *coverage, const struct run_result *result)
{
    if (!result->any_entered || result->failure.kind != FAILURE_NONE ||
        result->totals.ending != ENDING_NONE)
        return;
    for (uint32_t i = 0; !coverage->doubt && i < result->totals.processes; i++) {
        const struct process_record *process = &result->processes[i];
        if (process->controlled &&
            (process->exited_unseen || (i == 0 && process->fate == PROCESS_LIVE)))
            coverage->doubt = g_strdup_printf(
                "'%s' makes system calls from code that it has unpacked or generated, where jostle "
                "cannot see them; test a build that is not packed, for instance after 'upx -d'",
                process->program);
    }
}

void coverage_add(struct coverage *coverage, const struct run_result *result)
{
    const struct run_totals *totals = &result->totals;
    const bool in_full = coverage->runs < RUNS_IN_FULL || coverage->runs % SAMPLING == 0;
    coverage->runs++;
    coverage->runs_in_place += result->in_place;
    coverage->unrepeatable_runs += totals->unscheduled || totals->real_waits;
    coverage->threads = MAX(coverage->threads, totals->threads);
    coverage->processes = MAX(coverage->processes, totals->processes);
    coverage->could_fire |= totals->could_fire;
    for (uint32_t i = 0; i < totals->visits; i++) {
        const struct visit *visit = &result->visits[i];
        const uint32_t injector = site_aspect(visit->site) - ASPECT_INJECTOR;
        coverage->had_choice |= visit_had_choice(visit);
        coverage->had_script_sites |= site_is_in_script(visit->site);
        if (injector < MAX_INJECTORS)
            coverage->had_chance[injector] = true;
        if (in_full)
            g_hash_table_add(coverage->sites,
                             GSIZE_TO_POINTER(hash_mix(1, site_with_aspect(visit->site, 0))));
    }
    for (uint32_t i = 0; i < totals->fired; i++) {
        const uint32_t injector =
            site_aspect(result->fired[i].intervention.at.site) - ASPECT_INJECTOR;
        ++*(injector < MAX_INJECTORS ? &coverage->faults[injector] : &coverage->preemptions);
    }
    coverage_add_notes(coverage, result);
    coverage->made_code |= result->failure.kind == FAILURE_NONE ? result->made_code : 0;
    add_free_processes(coverage, result);
    add_leak_checks(coverage, result);
    if (coverage->runs == 1 && !result->in_place)
        check_unseen_exits(coverage, result);
    if (!coverage->had_threads && totals->threads > totals->processes) {
        coverage->had_threads = true;
        check_modules(coverage);
        check_bare_code(coverage, result);
    }
    check_system_calls(coverage);
    if (result->totals.own_crash && !coverage->doubt)
        coverage->doubt =
            g_strdup("a process crashed in jostle's own code or in an injector's; try "
                     "--no-inject all, and report it");
    if (result->isolated && result->executions > 1)
        add_remark(coverage,
                   g_strdup("the target changes files or takes a port, so each run had a world "
                            "of its own, which was discarded"));
}

static const struct injector_use *use_at(const struct coverage *coverage, guint index)
{
    return &g_array_index(coverage->target->injectors, struct injector_use, index);
}

static bool refuse_symbol(const char *injector, const char *option, const char *symbol,
                          GError **error)
{
    g_auto(GStrv) similar = sites_similar_symbols(symbol, 3);
    g_autofree char *list = similar && *similar ? g_strjoinv(" or ", similar) : NULL;
    return fail(error, "the target has no symbol '%s' for %s:%s; %s%s%s", symbol, injector, option,
                list ? "did you mean " : "check its spelling, and that the program is not stripped",
                list ? list : "", list ? "?" : "");
}

bool coverage_check_symbols(const struct coverage *coverage, const struct run_result *result,
                            GError **error)
{
    for (guint i = 0; i < coverage->target->injectors->len; i++) {
        g_autofree struct injector_setting *setting = g_new0(struct injector_setting, 1);
        const struct jostle_injector *injector =
            injector_configure(use_at(coverage, i), setting, error);
        if (!injector)
            return false;
        const uint32_t missing = setting->given & ~result->symbols_found[i];
        for (unsigned option = 0; option < MAX_INJECTOR_OPTIONS; option++)
            if ((missing >> option & 1) && injector->options[option].type == JOSTLE_SYMBOL)
                return refuse_symbol(injector->name, injector->options[option].name,
                                     setting->texts[option], error);
    }
    return true;
}

/* These two inject no fault, so all that they can do is give a program points. */
static bool gave_points(const struct coverage *coverage, const char *name)
{
    return (g_str_equal(name, "java") || g_str_equal(name, "node")) && coverage->had_script_sites;
}

bool coverage_check(const struct coverage *coverage, GError **error)
{
    for (guint i = 0; i < coverage->target->injectors->len; i++)
        if (use_at(coverage, i)->by_name && !coverage->had_chance[i] &&
            !gave_points(coverage, use_at(coverage, i)->name))
            return fail(error,
                        "the injector '%s' never had a chance to fire, so it tested nothing; "
                        "check its options with 'jostle injectors', or leave it out",
                        use_at(coverage, i)->name);
    GHashTableIter goals;
    g_hash_table_iter_init(&goals, coverage->goals);
    for (void *name, *reached; g_hash_table_iter_next(&goals, &name, &reached);)
        if (!reached)
            return fail(error,
                        "no run reached '%s', which the target marks as needed; search for "
                        "longer, or turn on the injector that leads there",
                        (const char *)name);
    return true;
}

bool coverage_had_choice(const struct coverage *coverage)
{
    return coverage->had_choice;
}

bool coverage_is_complete(const struct coverage *coverage)
{
    return coverage->runs && !coverage->had_choice && !coverage->unrepeatable_runs &&
           !coverage->target->free_mode && !coverage->target->setup && !coverage->target->check;
}

uint32_t coverage_chances(const struct coverage *coverage)
{
    uint32_t chances = 0;
    for (unsigned i = 0; i < MAX_INJECTORS; i++)
        chances |= (uint32_t)coverage->had_chance[i] << i;
    return chances;
}

uint32_t coverage_code_without_points(const struct coverage *coverage)
{
    if (!coverage->had_threads || coverage->target->free_mode)
        return 0;
    return coverage->made_code & (coverage->had_script_sites ? CODE_OF_OTHERS : UINT32_MAX);
}

const char *coverage_doubt(const struct coverage *coverage)
{
    if (coverage->doubt)
        return coverage->doubt;
    if (coverage->surely_free || !coverage->saw_all)
        return coverage->free_doubt;
    return coverage->checked_leaks ? NULL : coverage->leak_doubt;
}

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void print_faults(const struct coverage *coverage)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%" PRIu64 " preemption%s", coverage->preemptions,
                    plural(coverage->preemptions, "s"));
    for (guint i = 0; i < coverage->target->injectors->len; i++)
        if (coverage->had_chance[i])
            g_string_append_printf(line, ", %" PRIu64 " %s", coverage->faults[i],
                                   use_at(coverage, i)->name);
    say("  injected: %s", line->str);
    g_string_truncate(line, 0);
    const struct jostle_injector *const *all = injectors_built_in(NULL);
    for (unsigned i = 0; all && all[i]; i++)
        if (coverage->could_fire >> i & 1)
            g_string_append_printf(line, " --inject %s", all[i]->name);
    if (line->len)
        say("  off, but would have had something to do:%s", line->str);
}

static void print_sites(void)
{
    const struct site_counts counts = sites_count();
    if (counts.armed)
        say("  in machine code: %" PRIu64 " memory access%s could be preempted", counts.armed,
            plural(counts.armed, "es"));
    if (counts.too_large)
        say("  %s is so large that only its atomics and waits could be preempted; pick functions "
            "in it with --sites",
            counts.too_large);
    if (counts.dropped)
        say("  %" PRIu64 " instruction%s had no room for a hook, and ran unwatched", counts.dropped,
            plural(counts.dropped, "s"));
}

void coverage_print(const struct coverage *coverage, const struct search_summary *summary)
{
    const guint sites = g_hash_table_size(coverage->sites);
    say("  exercised: %u thread%s in %u process%s, %u site%s, %" PRIu64 " distinct schedule%s (%s)",
        coverage->threads, plural(coverage->threads, "s"), coverage->processes,
        plural(coverage->processes, "es"), sites, plural(sites, "s"), summary->distinct_schedules,
        plural(summary->distinct_schedules, "s"),
        !coverage->had_choice    ? "there is no other"
        : summary->still_finding ? "still finding new ones"
                                 : "no new ones lately");
    print_sites();
    print_faults(coverage);
    if (summary->swept)
        say("  swept: each fault that is tried one at a time has been tried at every place");
    for (guint i = 0; i < coverage->remarks->len; i++)
        say("  %s", (const char *)coverage->remarks->pdata[i]);
    if (coverage->runs_in_place)
        say("  %" PRIu64 " run%s restarted in place", coverage->runs_in_place,
            plural(coverage->runs_in_place, "s"));
    if (coverage->unrepeatable_runs)
        say("  %" PRIu64 " run%s depended on real time or on something outside jostle's control",
            coverage->unrepeatable_runs, plural(coverage->unrepeatable_runs, "s"));
    if (!coverage->had_choice)
        say("  there was nothing to perturb: no two threads could ever run at once, and no "
            "injector had a chance");
}
