/* What codec.c and codec_write.c share. */
#ifndef JOSTLE_FINDING_CODEC_H
#define JOSTLE_FINDING_CODEC_H

#include "schema.h"

/* The largest integer that every JSON tool keeps exact. */
#define LARGEST_EXACT ((UINT64_C(1) << 53) - 1)

#define EACH_FIELD(field, fields) for (const struct field *field = (fields); field->key; field++)

static inline void *member(const void *data, const struct field *field)
{
    return (char *)data + field->offset;
}

static inline void *element_at(const GArray *list, const struct field *field, guint index)
{
    return list->data + index * field->element->size;
}

#endif
