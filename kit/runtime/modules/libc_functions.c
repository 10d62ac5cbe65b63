#include "libc_functions.h"

#include "exports.h"
#include "modules.h"
#include "runtime/base/notes.h"

#include <string.h>

static struct request {
    const char *name;
    const struct symbol_binding *binding;
} requests[MAX_SYMBOL_REQUESTS];

void libc_request(const char *name, void *wrapper)
{
    uint32_t index = 0;
    struct symbol_binding *binding =
        modules_request_symbol(name, wrapper ? SYMBOL_WRAP : SYMBOL_FIND, false, &index);
    if (!binding)
        run_abandon("the injectors ask for too many symbols; turn some off");
    binding->replacement = wrapper;
    requests[index] = (struct request){name, binding};
}

static const struct symbol_binding *binding_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (requests[i].name && strcmp(requests[i].name, name) == 0)
            return requests[i].binding;
    return NULL;
}

void *libc_next(const char *name)
{
    const struct symbol_binding *binding = modules_entered ? binding_of(name) : NULL;
    return binding && binding->original ? binding->original : exports_find(name, true, NULL);
}

void *libc_find(const char *name, size_t *size)
{
    if (!modules_entered)
        return exports_find_in_libc(name, size);
    const struct symbol_binding *binding = binding_of(name);
    if (binding && size)
        *size = binding->size;
    return binding ? binding->address : NULL;
}
