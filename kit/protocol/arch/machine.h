/* What the rest of the kit may know about the processor. */
#ifndef JOSTLE_MACHINE_H
#define JOSTLE_MACHINE_H

#include <elf.h>

enum { ELF_MACHINE = EM_X86_64 };

#endif
