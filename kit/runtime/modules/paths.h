/* Proves what a thread can do between one site and the next, from the patches' tables of steps. For
 * the thread that has the turn. */
#ifndef JOSTLE_RUNTIME_PATHS_H
#define JOSTLE_RUNTIME_PATHS_H

#include "protocol/patch.h"
#include "runtime/arch/hooks.h"

enum { MAX_NEXT_SITES = 8 };

struct next_sites {
    uintptr_t pcs[MAX_NEXT_SITES];
    unsigned count;
};

/* What the instruction at a site is: one of the STEP_..._SITE, or else STEP_UNKNOWN. */
enum step_kind paths_site_kind(uintptr_t pc);

/* For a thread that is at a site. True if every way on from that instruction comes to another site,
 * one of `next`, with no fence and no store that another thread could see. */
bool paths_are_clear(const struct caller *caller, struct next_sites *next);

#endif
