#include "notes.h"

#include "protocol/arch/kernel.h"
#include "text.h"

enum {
    ENDED_STATUS = 125,
    /* Kept for the reason that a run ends. */
    FAILURE_NOTE_BYTES = 8192
};

void note_add(enum note_kind kind, uint32_t index, const char *text, size_t length)
{
    const uint32_t room =
        kind == NOTE_FAILURE ? MAX_NOTE_BYTES : MAX_NOTE_BYTES - FAILURE_NOTE_BYTES;
    const uint16_t kept = (uint16_t)least(length, UINT16_MAX);
    if (shared->totals.note_bytes + note_size(kept) > room)
        return;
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
