/* Gives a finding one entry for each module and code address that it is asked about. */
#ifndef JOSTLE_LOCATOR_H
#define JOSTLE_LOCATOR_H

#include "finding/model.h"

struct locator;

/* The finding must outlive it. */
struct locator *locator_new(struct finding *finding);
void locator_free(struct locator *locator);

/* The index in the finding's modules for a module id; INDEX_NONE for an unknown one. */
uint32_t locate_module(struct locator *locator, uint32_t id);

/* The index in its locations for a site; INDEX_NONE for SITE_NONE. */
uint32_t locate_site(struct locator *locator, site_key site);

/* The same for a frame of a `struct stack`. */
uint32_t locate_frame(struct locator *locator, site_key frame);

/* The same for an instruction in a module, by path or file name, that it has been asked about. */
uint32_t locate_by_name(struct locator *locator, const char *module, uint64_t address);

#endif
