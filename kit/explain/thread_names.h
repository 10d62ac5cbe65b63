/* Names a thread after the code that it runs. */
#ifndef JOSTLE_THREAD_NAMES_H
#define JOSTLE_THREAD_NAMES_H

#include "evidence/callers.h"

/* The function that the thread started in, or NULL. `start` is the location of its start site, or
 * INDEX_NONE. The caller frees the name. */
char *thread_name_from_code(const struct finding *finding, struct callers *callers, uint32_t thread,
                            uint32_t start);

/* For a process's first thread. The caller frees the name. */
char *thread_name_from_process(const struct finding *finding, uint32_t thread, const char *program);

#endif
