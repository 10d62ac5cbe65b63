/* The one list of the libraries that are no part of the program under test. The runtime, the search
 * for sites, the story and the debugger all go by it. It calls no function, so the runtime may use
 * it before libc has started. */
#ifndef JOSTLE_LIBRARIES_H
#define JOSTLE_LIBRARIES_H

#include <stdbool.h>
#include <stddef.h>

enum library_kind {
    LIBRARY_NONE,     /* one of the program's */
    LIBRARY_C,        /* libc and the loader */
    LIBRARY_SYSTEM,   /* their companions */
    LIBRARY_LANGUAGE, /* the standard library of C++ */
    LIBRARY_SANITIZER,
    LIBRARY_RR
};

struct library {
    const char *prefix; /* of its file's name or its soname */
    enum library_kind kind;
    /* The site of a call that it makes is in whoever called into it. Saved schedules depend on
     * this. */
    bool acts_for_caller;
};

/* The `index`th of them. Past the last, the prefix is "" and the kind LIBRARY_NONE. */
static inline const struct library *library_at(size_t index)
{
    static const struct library all[] = {
        {"libc.so", LIBRARY_C, true},
        {"ld-musl-", LIBRARY_C, true},
        {"libc.musl-", LIBRARY_C, true},
        {"ld-linux", LIBRARY_C, false},
        {"libpthread.so", LIBRARY_SYSTEM, true},
        {"librt.so", LIBRARY_SYSTEM, true},
        {"libgcc_s.so", LIBRARY_SYSTEM, true},
        {"libdl.so", LIBRARY_SYSTEM, false},
        {"libm.so", LIBRARY_SYSTEM, false},
        {"libmvec.so", LIBRARY_SYSTEM, false},
        {"libstdc++.so", LIBRARY_LANGUAGE, true},
        {"libc++.so", LIBRARY_LANGUAGE, true},
        {"libc++abi.so", LIBRARY_LANGUAGE, true},
        {"libunwind.so", LIBRARY_LANGUAGE, false},
        {"libasan.so", LIBRARY_SANITIZER, false},
        {"libtsan.so", LIBRARY_SANITIZER, false},
        {"liblsan.so", LIBRARY_SANITIZER, false},
        {"libubsan.so", LIBRARY_SANITIZER, false},
        {"libclang_rt.", LIBRARY_SANITIZER, false},
        {"librrpreload", LIBRARY_RR, true},
        {"librrpage", LIBRARY_RR, false},
        {"librraudit", LIBRARY_RR, false},
        {"", LIBRARY_NONE, false},
    };
    const size_t last = sizeof all / sizeof all[0] - 1;
    return &all[index < last ? index : last];
}

/* `path` is a module's path, file name or soname. Never NULL. */
static inline const struct library *library_of(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        name = *path == '/' ? path + 1 : name;
    for (size_t index = 0;; index++) {
        const char *prefix = library_at(index)->prefix;
        size_t same = 0;
        while (prefix[same] && prefix[same] == name[same])
            same++;
        if (!prefix[same])
            return library_at(index);
    }
}

#endif
