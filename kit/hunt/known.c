/* A finding of format version 1 has only a coarse cause, such as "exit status 1". Its output, stack
 * and threads are saved too, so the exact cause is worked out from those. */
#include "known.h"

#include "finding/finding.h"
#include "runner/cause.h"
#include "runner/output.h"
#include "sites/sites.h"

static site_key saved_site(const struct finding *finding, uint32_t index)
{
    const struct finding_location *location =
        index == INDEX_NONE ? NULL : FINDING_ITEM(finding->locations, location, index);
    if (!location || location->module == INDEX_NONE)
        return 0;
    const struct finding_module *module = FINDING_ITEM(finding->modules, module, location->module);
    return site_make(module_intern(module->identity, module->path)->id, 0,
                     site_address(location->address));
}

static struct stack culprit_stack(const struct finding *finding)
{
    struct stack stack = {0};
    const GArray *saved = finding->culprit == INDEX_NONE
                              ? NULL
                              : FINDING_ITEM(finding->threads, thread, finding->culprit)->stack;
    for (; saved && stack.depth < MIN(saved->len, MAX_FRAMES); stack.depth++)
        stack.frames[stack.depth] =
            saved_site(finding, g_array_index(saved, uint32_t, stack.depth));
    return stack;
}

static uint64_t saved_words(const struct finding *finding)
{
    const char *pattern = finding->target->fail_on_output;
    if (finding->failure.kind != FAILURE_CHECK || finding->reason)
        return wording_digest(finding->reason);
    uint64_t digest = 0;
    g_autoptr(GRegex) regex =
        pattern && !finding->failure.code ? output_pattern(pattern, NULL) : NULL;
    if (regex && finding->output)
        output_match(regex, finding->output, &digest, NULL);
    return digest;
}

static bool ends_alike(const struct finding *finding, const struct failure *failure)
{
    const struct stack stack = culprit_stack(finding);
    const struct failure coarse = {.kind = finding->failure.kind,
                                   .code = finding->failure.code,
                                   .coarse_cause = finding->failure.cause};
    g_autoptr(GArray) failures = g_array_new(false, false, sizeof(struct failure));
    causes_refine(failures, coarse,
                  &(struct evidence){finding->output, &stack, saved_words(finding)});
    /* The saved output ends with what a --check command printed, which may be nothing. */
    if (coarse.kind == FAILURE_CHECK && coarse.code)
        causes_refine(failures, coarse, &(struct evidence){0});
    for (guint i = 0; i < failures->len; i++)
        if (g_array_index(failures, struct failure, i).cause == failure->cause)
            return true;
    return false;
}

static bool hangs_alike(const struct finding *finding, const struct run_result *result)
{
    const uint32_t culprit = finding->culprit == INDEX_NONE ? 0 : finding->culprit;
    if (culprit >= finding->threads->len)
        return false;
    const uint32_t location = FINDING_ITEM(finding->threads, thread, culprit)->location;
    return location == INDEX_NONE
               ? result->totals.visits == 0
               : cause_hangs_at(result, site_address(saved_site(finding, location)));
}

static bool is_same(const struct finding *finding, const struct run_result *result,
                    const struct failure *failure)
{
    const struct failure *saved = &finding->failure;
    if (saved->kind != failure->kind)
        return false;
    if (saved->coarse_cause)
        return saved->cause == failure->cause;
    return failure_is_hang(saved->kind) ? hangs_alike(finding, result)
                                        : ends_alike(finding, failure);
}

bool failure_is_known(const GPtrArray *findings, const struct run_result *result,
                      const struct failure *failure)
{
    for (guint i = 0; findings && i < findings->len; i++)
        if (is_same(findings->pdata[i], result, failure))
            return true;
    return false;
}
