/* The vDSO answers some calls with no `syscall` instruction, from the real clock and the real
 * processor. libc uses it, and so do programs that do without libc's wrappers. */
#ifndef JOSTLE_VDSO_H
#define JOSTLE_VDSO_H

/* Makes each of those an ordinary call, which its row handles. When the program starts. */
void vdso_start(void);

#endif
