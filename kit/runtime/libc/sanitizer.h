/* Living with ASan, TSan, UBSan and LSan. Their reports are caught as they are written, so no
 * variable has to survive the target's handling of its environment. */
#ifndef JOSTLE_RUNTIME_SANITIZER_H
#define JOSTLE_RUNTIME_SANITIZER_H

#include "runtime/arch/hooks.h"

/* Adds to the default options, which the user's *SAN_OPTIONS then override. Before they start. */
void sanitizer_start(void);

/* Whether this process is writing a report, during which nothing else may run. */
bool sanitizer_is_reporting(void);

/* Makes a system call for a sanitizer's runtime, other than one that waits for a thread. */
long sanitizer_call(const struct syscall_frame *frame);

/* Go's race detector, which nothing else tells from the program, is about to report an access at
 * `pc`. Outside the runtime. */
void sanitizer_expect_report(uintptr_t pc);

#endif
