/* Process and thread ids that are the same in every run.
 *
 * The runtime and libc's own records keep the kernel's ids. They are translated where they pass
 * between a system call and the target. Virtual ids lie above all that the kernel gives, so one
 * can never name another process, and a real one that the target has learnt still works.
 *
 * Some ways to an id are not translated, such as the files in /proc. A target that takes one gets
 * real ids from then on, and its run starts again if it has seen a virtual one. Any thread may call
 * these. */
#ifndef JOSTLE_IDS_H
#define JOSTLE_IDS_H

#include "runtime/arch/hooks.h"
#include "runtime/core/state.h"

/* When a program starts, before it makes a call. */
void ids_start(void);

/* Each leaves alone an id that is not a member's. A negative id is a group's. */
int32_t id_to_virtual(int32_t id);
int32_t id_to_real(int32_t id);

bool id_is_virtual(long id);

/* `because` completes "because the target". It is followed by `detail`, which may be empty. */
void ids_give_up(const char *because, const char *detail);

/* With the turn: the target has asked for an id, so the summary says if it was a real one. */
void ids_note_if_real(void);

/* Handles a call with `dispatch`, and translates the ids that go in and come out. */
bool ids_translate(struct syscall_frame *frame, bool (*dispatch)(struct syscall_frame *frame));

#endif
