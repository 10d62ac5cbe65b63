/* Tells the program's own Go code from the standard library's and the runtime's. */
#include "go_table.h"

#include <string.h>

/* The first folders of the standard library. A build with -trimpath has nothing else to go by. */
static const char standard[] =
    " archive bufio bytes cmp compress container context crypto database debug embed encoding"
    " errors expvar flag fmt go hash html image index internal io iter log maps math mime net os"
    " path plugin reflect regexp runtime simd slices sort strconv strings structs sync syscall"
    " testing text time type unicode unique unsafe uuid vendor weak ";

/* By the start of the path within the standard library. The first that matches decides. */
static const struct {
    const char *path;
    enum go_code code;
} parts[] = {
    {"runtime/internal/syscall/", GO_SYSTEM_CALL},
    {"internal/runtime/syscall/", GO_SYSTEM_CALL},
    {"runtime/debug/", GO_LIBRARY},
    {"runtime/pprof/", GO_LIBRARY},
    {"runtime/trace/", GO_LIBRARY},
    {"runtime/", GO_RUNTIME},
    {"runtime.", GO_RUNTIME},
    {"internal/runtime/", GO_RUNTIME},
    {"internal/singleflight/", GO_LIBRARY},
    {"internal/sync/hashtriemap.go", GO_LIBRARY},
    {"internal/", GO_INNER},
    {"bufio/", GO_UNGUARDED},
    {"bytes/buffer.go", GO_UNGUARDED},
    {"bytes/reader.go", GO_UNGUARDED},
    {"container/", GO_UNGUARDED},
    {"math/rand/rng.go", GO_UNGUARDED},
    {"math/rand/v2/pcg.go", GO_UNGUARDED},
    {"strings/builder.go", GO_UNGUARDED},
    {"strings/reader.go", GO_UNGUARDED},
    {"reflect/", GO_INNER},
    {"sync/cond.go", GO_INNER},
    {"sync/mutex.go", GO_INNER},
    {"sync/pool", GO_INNER},
    {"sync/rwmutex.go", GO_INNER},
    {"sync/waitgroup.go", GO_INNER},
    {"syscall/", GO_INNER},
    {"testing/", GO_INNER},
};

/* These use locks as any other code does. */
static const char *const plain_users[] = {"sync.(*Cond).Wait", "sync.(*rlocker).",
                                          "sync.(*WaitGroup).Go"};

static bool is_standard(const char *path, const char *separators)
{
    g_autofree char *folder = g_strdup_printf(" %.*s ", (int)strcspn(path, separators), path);
    return strstr(standard, folder) != NULL;
}

enum go_code go_code_of(const struct go_table *table, const char *name, const char *file)
{
    if (g_str_has_suffix(file, "_testmain.go")) /* which `go test` writes */
        return GO_INNER;
    /* A wrapper that the compiler has made goes by its name. */
    const bool has_file = g_str_has_suffix(file, ".go") || g_str_has_suffix(file, ".s");
    if (has_file && (strncmp(file, table->runtime_file, table->root_length) != 0 ||
                     g_str_has_suffix(file, "_test.go")))
        return GO_OWN;
    const char *path = has_file ? file + table->root_length : name;
    if (!is_standard(path, has_file ? "/" : "/.:"))
        return GO_OWN;
    for (size_t i = 0; i < G_N_ELEMENTS(plain_users); i++)
        if (g_str_has_prefix(name, plain_users[i]))
            return GO_LIBRARY;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (g_str_has_prefix(path, parts[i].path))
            return parts[i].code;
    return GO_LIBRARY;
}
