/* Text for the run's record, and giving up on a run. For the thread that has the turn. */
#ifndef JOSTLE_NOTES_H
#define JOSTLE_NOTES_H

#include "segment.h"

void note_add(enum note_kind kind, uint32_t index, const char *text, size_t length);

/* Adds a note unless the run has the same one already. */
void note_once(enum note_kind kind, uint32_t index, const char *text);

/* Ends the run because jostle cannot go on. The message gives the cause and the remedy. */
__attribute__((noreturn, format(printf, 1, 2))) void run_abandon(const char *format, ...);

/* Ends the run at once, recording nothing. Any task of the target may call it. */
__attribute__((noreturn)) void run_finish(enum ending ending);

#endif
