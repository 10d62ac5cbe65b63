#include "notes.h"

#include "protocol/arch/kernel.h"
#include "text.h"

enum {
    ENDED_STATUS = 125,
    /* Kept for the notes that decide a verdict or go in the summary, and of that, for the reason
     * that a run ends. */
    VERDICT_NOTE_BYTES = 128 << 10,
    FAILURE_NOTE_BYTES = 8 << 10
};

static uint32_t room_for(enum note_kind kind)
{
    if (kind == NOTE_FAILURE)
        return MAX_NOTE_BYTES;
    const bool bears_on_verdict = kind == NOTE_DOUBT || kind == NOTE_GOAL || kind == NOTE_SUMMARY;
    return MAX_NOTE_BYTES - (bears_on_verdict ? FAILURE_NOTE_BYTES : VERDICT_NOTE_BYTES);
}

void note_add(enum note_kind kind, uint32_t index, const char *text, size_t length)
{
    const uint16_t kept = (uint16_t)least(length, UINT16_MAX);
    if (shared->totals.note_bytes + note_size(kept) > room_for(kind)) {
        if (kind == NOTE_GOAL || kind == NOTE_DOUBT)
            run_abandon(
                "the run has no room for another mark; give the target's marks fewer names");
        return;
    }
    struct note *note = (struct note *)(shared->notes + shared->totals.note_bytes);
    *note = (struct note){(uint16_t)kind, kept, index};
    memcpy(note->text, text, kept);
    shared->totals.note_bytes += note_size(kept);
}

void note_once(enum note_kind kind, uint32_t index, const char *text)
{
    const size_t length = strlen(text);
    for (uint32_t at = 0; at < shared->totals.note_bytes;) {
        const struct note *note = (const struct note *)(shared->notes + at);
        if (note->kind == kind && note->index == index && note->length == length &&
            memcmp(note->text, text, length) == 0)
            return;
        at += note_size(note->length);
    }
    note_add(kind, index, text, length);
}

void run_finish(enum ending ending)
{
    shared->totals.ending = ending;
    __atomic_store_n(&shared->control.over, true, __ATOMIC_RELEASE);
    for (;;)
        KERNEL(SYS_exit_group, ENDED_STATUS);
}

void run_abandon(const char *format, ...)
{
    static char message[1024];
    va_list arguments;
    va_start(arguments, format);
    note_add(NOTE_FAILURE, 0, message, text_vformat(message, sizeof message, format, arguments));
    va_end(arguments);
    run_finish(ENDING_ERROR);
}
