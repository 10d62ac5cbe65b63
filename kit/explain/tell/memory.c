/* Follows bad memory back: a block to its allocation and its free, a value to its last write. */
#include "story.h"

enum {
    /* The failing thread's last reads. Beyond the nearest few, one is told only if it is of what
     * the race is about, or if it gets another value than in the passing run. */
    NEAR_READS = 8,
    FAR_READS = 64,
    LINES_BEFORE_ASSERTION = 3
};

/* A change comes just after the event before it, which for a free may be its own. */
static void tell_change(struct story *story, const struct heap_change *change, const char *words)
{
    const uint32_t location =
        callers_locate_apart(story->evidence->callers, change->path, NO_PATH, INDEX_NONE);
    const char *text = story_format(story, "%s %s%s.", story_thread(story, change->thread), words,
                                    story_at(story, location));
    const struct finding_event *event = finding_event_at(story->finding, change->step - 1);
    if (event && event->operation == OP_FREE && !change->size &&
        event->footprint.start == change->address)
        story_tell_event(story, event, text, true);
    else
        story_tell(story, change->step ? change->step - 1 : 0, change->thread, location, text)
            ->is_early = change->step == 0;
}

static void tell_life(struct story *story, const struct block_life *block)
{
    tell_change(
        story, &block->made,
        story_format(story, "allocates a block of %" G_GUINT64_FORMAT " bytes", block->made.size));
    tell_change(story, &block->freed, "frees that block");
}

bool explain_freed_memory(struct story *story)
{
    struct finding *finding = story->finding;
    const struct finding_event *use = evidence_use_after_free(story->evidence, finding);
    const struct block_life *twice = blocks_freed_twice(story->evidence->blocks);
    const struct block_life *block = twice ? twice
                                     : use ? evidence_facts(story->evidence, finding, use)->block
                                           : NULL;
    if (!block)
        return false;
    finding->diagnosis = g_strdup(twice ? "double free" : "use after free");
    story->has_cause = true;
    tell_life(story, block);
    if (use && evidence_facts(story->evidence, finding, use)->block == block)
        story_tell_event(story, use,
                         story_format(story, "%s %s%s, in the freed block: a use after free.",
                                      story_thread(story, use->thread),
                                      story_attempt(story, use, use->object),
                                      story_at(story, use->location)),
                         true);
    if (twice)
        tell_change(story, &block->freed_again, "frees that block a second time");
    return true;
}

static bool passes_through(struct story *story, const struct finding_event *event,
                           const struct finding_frame *line)
{
    const GArray *stack = callers_stack(story->evidence->callers, event->detail.path);
    for (guint i = 0; i < stack->len; i++)
        FINDING_EACH (
            frame, frame,
            FINDING_ITEM(story->finding->locations, location, g_array_index(stack, uint32_t, i))
                ->frames)
            if (line->line - frame->line <= LINES_BEFORE_ASSERTION &&
                g_strcmp0(frame->file, line->file) == 0)
                return true;
    return false;
}

/* A test runner goes on after an assertion has failed, so the trail starts at that line if it can.
 */
static const struct finding_event *trail_start(struct story *story, uint32_t failed_at)
{
    const struct finding *finding = story->finding;
    const struct finding_frame *line = location_frame(finding, failed_at);
    const struct finding_frame wanted = line ? *line : (struct finding_frame){0};
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (guint i = finding->events->len; line && i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->operation == OP_LOAD &&
            g_hash_table_add(tried, GUINT_TO_POINTER(event->detail.path)) &&
            passes_through(story, event, &wanted))
            return event;
    }
    return finding->culprit == INDEX_NONE
               ? NULL
               : operation_before(finding, finding->culprit, finding->events->len);
}

/* How surely the read is the one that went wrong; 0 for not at all. */
static unsigned suspicion(struct story *story, const struct finding_event *read,
                          const struct finding_event *write, unsigned distance)
{
    const struct evidence *evidence = story->evidence;
    const struct order *order = evidence->passing ? evidence->passing : evidence->nearest;
    const struct arrival passing =
        order ? order_find(order, evidence_facts(evidence, story->finding, read)->happening)
              : (struct arrival){0};
    const bool compares = passing.has_value && read->detail.flags & HAS_VALUE_BEFORE;
    const struct finding_event *birth = operation_from(story->finding, read->thread, 0);
    if (compares && passing.value == read->detail.before)
        return 0;
    const bool is_foreign = write->thread != read->thread && write > birth;
    return (evidence_concerns(evidence, read) && (compares || write->thread != read->thread) ? 4U
                                                                                             : 0U) +
           (compares && is_foreign ? 2U : 0U) + (is_foreign && distance < NEAR_READS);
}

static void tell_origin(struct story *story, const struct finding_event *read)
{
    const struct unwatched_write *unwatched = &story->evidence->unwatched;
    const struct finding_event *write =
        read == unwatched->read ? &unwatched->write : write_before(story->finding, read);
    if (read == unwatched->read) {
        story_tell(story, unwatched->step, write->thread, write->location,
                   story_format(story, "%s %s.", story_thread(story, write->thread),
                                story_operation(story, write)));
    } else if (write_gives_value(write, read)) {
        story_tell_operation(story, write);
    } else {
        /* A write that is known to have left another value is not the one. */
        if (!(write->detail.flags & HAS_VALUE_AFTER && read->detail.flags & HAS_VALUE_BEFORE))
            story_tell_operation(story, write);
        story_tell_operation(story, read);
        return;
    }
    const char *text = story_format(
        story, "%s %s%s: the value that %s wrote%s.", story_thread(story, read->thread),
        story_operation(story, read), story_value(story, read, read->detail.before),
        story_thread(story, write->thread), story_at(story, write->location));
    if (read == &unwatched->unlogged_read)
        story_tell(story, unwatched->read_step, read->thread, read->location, text);
    else
        story_tell_event(story, read, text, true);
}

/* What a crash trips over may be only a consequence of the race, so it may be a second read. */
void explain_bad_value(struct story *story, uint32_t failed_at)
{
    const struct finding *finding = story->finding;
    const struct finding_event *likeliest = NULL;
    const struct finding_event *nearest = story->evidence->unwatched.read;
    unsigned most = 0;
    unsigned distance = 0;
    for (const struct finding_event *event = trail_start(story, failed_at);
         event && distance < FAR_READS;
         event = operation_before(finding, event->thread, event_index(finding, event))) {
        if (event->operation != OP_LOAD && event->operation != OP_ATOMIC)
            continue;
        /* The deciding pair may be on the lock around the update. */
        if (!story->has_lost_update && distance < NEAR_READS)
            story->has_lost_update = explain_lost_update(story, event);
        const struct finding_event *write = write_before(finding, event);
        const unsigned doubt = write ? suspicion(story, event, write, distance) : 0;
        if (doubt && !nearest && distance < NEAR_READS && finding->crash != INDEX_NONE)
            nearest = event;
        if (doubt > most) {
            most = doubt;
            likeliest = event;
        }
        distance++;
    }
    if (likeliest)
        tell_origin(story, likeliest);
    if (nearest && nearest != likeliest)
        tell_origin(story, nearest);
}
