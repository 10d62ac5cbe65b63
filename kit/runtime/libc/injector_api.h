/* The functions of jostle.h. An injector may call them from an event, inside the runtime, or from
 * a hooked function, outside it. */
#ifndef JOSTLE_INJECTOR_API_H
#define JOSTLE_INJECTOR_API_H

#include <stdint.h>

/* The intervention with this index is the thread's latest, which its next notes are about. */
void injector_api_note_choice(uint32_t fired);

/* Notes which of the symbols that options name have been found. With the turn. */
void injector_api_check_symbols(void);

#endif
