/* Reads what ASan, TSan, UBSan, LSan or MSan wrote, symbolized or not. */
#ifndef JOSTLE_SANITIZER_H
#define JOSTLE_SANITIZER_H

#include "finding/model.h"

/* Gives the index of the finding's location for an instruction, or INDEX_NONE. `module` is a path
 * or only a file's name, as the sanitizer wrote it, or NULL for an address in the running process.
 */
typedef uint32_t sanitizer_locate(void *context, const char *module, uint64_t address);

/* Fills in `finding->sanitizer` from `report`, which may be any bytes. */
void sanitizer_read(struct finding *finding, const char *report, size_t size,
                    sanitizer_locate *locate, void *context);

#endif
