/* Names a thread after the code that it runs. */
#ifndef JOSTLE_THREAD_NAMES_H
#define JOSTLE_THREAD_NAMES_H

#include "evidence/script_acts.h"

/* The function that the thread started in, or NULL. `start` is the location of its start site, or
 * INDEX_NONE. The caller frees the name. */
char *thread_name_from_code(const struct finding *finding, struct callers *callers, uint32_t thread,
                            uint32_t start);

/* For a process's first thread. The caller frees the name. */
char *thread_name_from_process(const struct finding *finding, uint32_t thread, const char *program);

/* Whether a kernel thread goes on to run another of the script's threads, after the first
 * intervention. CRuby reuses them, and the name at the end is only the last one's. */
bool thread_changes_identity(const struct finding *finding, const struct script *script,
                             uint32_t thread);

/* Where several processes have threads, adds to each name whose thread it is. */
void thread_names_add_processes(struct finding *finding);

#endif
