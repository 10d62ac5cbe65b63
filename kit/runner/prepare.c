#include "prepare.h"

#include "output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* A run that never ends spends most of its time in jostle too, so there must be a limit to the time
 * that is not held against it. It is ten seconds, or more for a target that is known to be long. */
#define LEAST_SLOWDOWN UINT64_C(10000000000)
enum { SLOWDOWN_A_STEP = 50 }; /* nanoseconds; about what a step costs */

void prepare_program(const struct launch *launch, enum warm_point warm_point)
{
    struct shared *shared = launch->shared;
    shared->control = (struct control){.magic = SHARED_MAGIC,
                                       .free_mode = launch->target->free_mode,
                                       .warm_point = warm_point,
                                       .arm_early = shared->control.arm_early,
                                       .go = shared->control.go};
    shared->totals = (struct run_totals){.culprit = INDEX_NONE, .crash_site = SITE_NONE};
    shared->request.pending = false;
    lseek(launch->input, 0, SEEK_SET);
}

static int by_place(const void *a, const void *b)
{
    const struct planned *left = a, *right = b;
    const int order = place_compare(&left->intervention.at, &right->intervention.at);
    return order ? order : (left->index > right->index) - (left->index < right->index);
}

static void empty_stream(int fd)
{
    if (lseek(fd, 0, SEEK_END) > 0 && ftruncate(fd, 0) == 0)
        lseek(fd, 0, SEEK_SET);
    fcntl(fd, F_SETFL, O_APPEND);
}

void prepare_run(const struct launch *launch, const struct run_plan *plan, bool counts_chances)
{
    struct shared *shared = launch->shared;
    const uint32_t count = (uint32_t)MIN(plan->count, MAX_INTERVENTIONS);
    bool has_faults = false;
    for (uint32_t i = 0; i < count; i++) {
        shared->planned[i] = (struct planned){plan->interventions[i], i};
        has_faults |= site_aspect(plan->interventions[i].at.site) >= ASPECT_INJECTOR;
    }
    qsort(shared->planned, count, sizeof shared->planned[0], by_place);
    shared->plan = (struct plan_header){
        .count = count,
        .log_capacity = plan->log_capacity,
        .effort_limit = plan->step_limit && !plan->needs_cycle ? plan->step_limit : UINT64_MAX,
        .slow_effort_limit = plan->slow_step_limit,
        .cycle_effort = plan->step_limit && plan->needs_cycle && !launch->target->free_mode
                            ? plan->step_limit
                            : UINT64_MAX,
        .slowdown = MAX(MAX(plan->slowdown, LEAST_SLOWDOWN),
                        MIN(plan->step_limit, INT64_MAX / SLOWDOWN_A_STEP) * SLOWDOWN_A_STEP),
        .known_slowdown = plan->slowdown,
        .uncontrolled = plan->uncontrolled,
        .finds_generated_code = plan->finds_generated_code,
        .traced = plan->traced,
        .detailed = plan->detailed && plan->log_capacity && !launch->target->free_mode,
        .has_faults = has_faults,
        .counts_chances = counts_chances,
        .screening = plan->screening,
        .picker = plan->picker,
    };
    if (shared->plan.detailed)
        memset(&shared->details.tables, 0, offsetof(struct detail_tables, path_slots));
    /* The other pickers order a queue of threads, which free mode does not have. */
    if (launch->target->free_mode && plan->picker.kind != PICKER_CHANCE)
        shared->plan.picker.kind = PICKER_NONE;
    if (shared->tests.request[0])
        shared->tests.reply_bytes = 0;
    empty_stream(launch->output);
    fcntl(launch->input, F_SETFL, 0); /* runs share its flags */
    if (launch->target->setup || launch->target->check)
        empty_stream(launch->command_output);
    output_empty_overflow(launch);
    struct control *control = &shared->control;
    control->turn = control->escaping = control->execing = control->over = control->overdue = 0;
    control->first_choice = 0;
    control->lender = INDEX_NONE;
    control->started = (uint64_t)g_get_monotonic_time() * 1000;
}

void prepare_snapshot(const struct launch *launch, const struct run_plan *plan, bool resumes)
{
    struct shared *shared = launch->shared;
    shared->control.snapshot = resumes ? SNAPSHOT_RESUMED : SNAPSHOT_WANTED;
    shared->snapshot.keeps_log = !plan->follows_snapshot;
    shared->snapshot.obstacle[0] = '\0';
    shared->plan.counts_chances = false;
    if (!resumes) /* with any picker the runtime stops at each choice, and makes none */
        shared->plan.picker.kind = PICKER_STAGGER;
}
