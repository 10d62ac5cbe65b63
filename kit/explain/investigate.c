#include "investigate.h"

#include "base/self.h"
#include "contrast/contrast.h"

struct finding *finding_investigate(const struct finding *known, const struct target *target,
                                    struct runner *runner, const struct run_plan *plan,
                                    const struct finding_origin *origin)
{
    if (target->free_mode || known->failure.kind == FAILURE_TIMEOUT || self_interrupted())
        return NULL;
    const uint64_t started = self_elapsed();
    struct run_plan detailed = *plan;
    detailed.traced = detailed.detailed = true;
    detailed.log_capacity = MAX_EVENTS;
    const struct run_result *result = runner_run(runner, &detailed, NULL);
    if (!failure_matches(&known->failure, result) || result->totals.fired != known->schedule->len)
        return NULL;
    /* The contrast names interventions by their place in the finding, which has those that fired.
     */
    g_autoptr(GArray) schedule = run_schedule(result);
    struct run_plan failing = *plan;
    failing.interventions = (const void *)schedule->data;
    failing.count = schedule->len;
    struct evidence *evidence;
    const struct run_result focused = run_focus(result, &known->failure);
    struct finding *finding = finding_gather(target, runner, &focused, origin, &evidence);
    finding->failure = known->failure;
    finding->history = known->history;
    /* Watching Ruby's calls makes it free memory at other moments, which a replay will not. */
    finding->digest = known->digest;
    contrast_find(finding, evidence, result, trials_begin(runner, &failing, &focused, started));
    finding_tell(finding, evidence, target, origin);
    return finding;
}
