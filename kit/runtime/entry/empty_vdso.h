/* What an entered program is given in the place of the vDSO. It has no functions, so that every C
 * library and Go read the clock with a system call. And it spans the runtime, so that the program's
 * unwinder finds the runtime's tables when an exception or a cancellation passes through a hook. */
#ifndef JOSTLE_EMPTY_VDSO_H
#define JOSTLE_EMPTY_VDSO_H

#include <stdint.h>

/* The value for AT_SYSINFO_EHDR, or 0. It changes the runtime's own ELF header; call it once. */
uintptr_t empty_vdso_make(void);

#endif
