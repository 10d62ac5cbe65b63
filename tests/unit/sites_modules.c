/* Real modules: the system's libraries, sanitizer builds, and the cache. */
#include "support/support.h"

#include "sites/assemble.h"
#include "sites/binary.h"
#include "sites/cache.h"
#include "sites/calls_cache.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

static const char *path_of(const void *address)
{
    Dl_info info;
    cr_assert(dladdr(address, &info));
    return info.dli_fname;
}

static const char *library(const char *soname, const char *function)
{
    return path_of(dlsym(dlopen(soname, RTLD_NOW), function));
}

static struct binary *open_binary(const char *path)
{
    const int fd = open(path, O_RDONLY);
    struct binary *binary = binary_open(fd, path, NULL);
    cr_assert_not_null(binary, "%s", path);
    close(fd);
    return binary;
}

static const struct patch_header *patch_of(const char *path, const char *const *filters)
{
    static const struct patch_header empty;
    const struct patch_order order = {.fd = open(path, O_RDONLY),
                                      .path = path,
                                      .is_executable = !strstr(path, ".so"),
                                      .level = PATCH_MEMORY};
    uint32_t module;
    struct arming *arming = arming_new(filters);
    g_autoptr(GBytes) patch = sites_patch(arming, &order, &module, NULL);
    arming_unref(arming);
    close(order.fd);
    cr_assert_not_null(patch, "%s", path);
    return g_bytes_get_size(patch) ? g_bytes_get_data(patch, NULL) : &empty;
}

static void use_scratch_cache(void)
{
    g_setenv("XDG_CACHE_HOME", scratch_path("cache"), TRUE);
}

TestSuite(sites_modules, .init = use_scratch_cache);

Test(sites_modules, redirects_every_system_call_that_objdump_shows)
{
    const char *paths[] = {library("libc.so.6", "getpid"), path_of((void *)getauxval(AT_BASE))};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const char *count = SHELL(formatted("objdump -d --no-show-raw-insn %s | awk '"
                                            "$2 == \"syscall\" && last !~ /\\$0xf,/ { n++ } "
                                            "{ last = $0 } END { print n }'",
                                            paths[i]))
                                ->out;
        struct calls calls;
        calls_build(&calls, &open_binary(paths[i])->image, &(struct calls_order){0});
        cr_assert_gt(calls.syscalls, 10);
        cr_assert_eq(calls.syscalls, strtoul(count, NULL, 10), "%s", paths[i]);
        calls_clear(&calls);
    }
}

Test(sites_modules, runtimes_get_only_pause_unless_named)
{
    const char *libc = library("libc.so.6", "getpid");
    const char *cxx = library("libstdc++.so.6", "__cxa_guard_acquire");
    cr_assert(patch_of(libc, NULL)->sites.count > 0 && patch_of(libc, NULL)->sites.count < 50);
    cr_assert_lt(patch_of(libc, WORDS("+libc.so*"))->sites.count, 50);
    cr_assert_lt(patch_of(cxx, NULL)->sites.count, 50);
    cr_assert_lt(patch_of(cxx, WORDS("+*"))->sites.count, 50);
    cr_assert_gt(patch_of(cxx, WORDS("+libstdc++*"))->sites.count, 10000);
}

Test(sites_modules, a_large_library_loses_next_to_no_site)
{
    const struct patch_header *glib = patch_of(path_of(g_free), NULL);
    cr_assert_gt(glib->sites.count, 5000);
    cr_assert_leq(glib->dropped, glib->sites.count / 1000);
}

static uint32_t address_of(const char *path, const char *name)
{
    const Elf64_Sym *found;
    image_find_symbols(&open_binary(path)->image, &name, 1, &found);
    cr_assert_not_null(found, "%s", name);
    return found->st_value;
}

Test(sites_modules, finds_a_sanitizer_inside_a_stripped_executable)
{
    const char *builds[][2] = {{"repros/task-ring-clang-asan", "__asan_init"},
                               {"repros/task-ring-clang-tsan", "__tsan_read8"}};
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        const char *path = built_path(builds[i][0]);
        const char *stripped = scratch_path(builds[i][1]);
        assert_status(RUN("strip", "-o", stripped, path), 0);
        const struct patch_header *patch = patch_of(stripped, NULL);
        cr_assert(range_holds(patch->sanitizer, address_of(path, builds[i][1])));
        cr_assert(range_holds(patch->sanitizer, address_of(path, "__interceptor_pthread_create")));
        cr_assert_not(range_holds(patch->sanitizer, address_of(path, "benchmark_run")));
        cr_assert_not(range_holds(patch->sanitizer, address_of(path, "main")));
        cr_assert(patch->sites.count > 100 && patch->sites.count < 1000, "%u", patch->sites.count);
    }
    cr_assert_eq(patch_of(built_path("repros/task-ring"), NULL)->sanitizer.end, 0);
}

static unsigned lasting_sites(const char *path)
{
    const struct patch_header *patch = patch_of(path, NULL);
    const struct patch_site *sites = patch_entries(patch, patch->sites);
    unsigned count = 0;
    for (size_t i = 0; i < patch->sites.count; i++)
        count += sites[i].is_lasting;
    return count;
}

/* These builds have no atomic instruction of their own. */
Test(sites_modules, calls_of_tsan_atomics_are_lasting_sites)
{
    cr_assert_gt(lasting_sites(built_path("repros/task-ring-gcc-tsan")), 5);
    cr_assert_gt(lasting_sites(built_path("repros/task-ring-clang-tsan")), 5);
}

Test(sites_modules, a_module_is_its_content)
{
    const char *ring = built_path("repros/task-ring");
    assert_status(RUN("strip", "-o", "stripped", ring), 0);
    assert_status(RUN("objcopy", "-R", ".note.gnu.build-id", ring, "anonymous"), 0);
    cr_assert_eq(open_binary(ring)->module, open_binary(scratch_path("stripped"))->module);
    assert_contains(RUN("readelf", "-n", ring)->out, open_binary(ring)->identity);
    cr_assert_eq(strlen(open_binary(scratch_path("anonymous"))->identity), 16);
    cr_assert_neq(open_binary(ring)->module, open_binary(path_of(g_free))->module);
    cr_assert_neq(image_content_hash(&open_binary(path_of(g_free))->image, 0),
                  image_content_hash(&open_binary(scratch_path("stripped"))->image, 0));
}

Test(sites_modules, refuses_a_file_that_is_no_module)
{
    const char *path =
        write_text("text", "This is long enough to hold an ELF header, and is none of the kind.");
    g_autoptr(GError) error = NULL;
    cr_assert_null(binary_open(open(path, O_RDONLY), path, &error));
    assert_contains(error->message, path);
}

static bool is_cached(uint64_t key, GBytes *bytes)
{
    g_autofree char *path = NULL;
    g_autoptr(GBytes) loaded = cache_load(key, &path);
    cr_assert(!loaded || g_bytes_equal(loaded, bytes));
    return loaded;
}

Test(sites_modules, the_cache_ignores_what_it_cannot_trust)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static("some patch", 10);
    cache_save(1, bytes);
    cr_assert(is_cached(1, bytes));
    cr_assert_not(is_cached(2, bytes));
    cr_assert_str_eq(SHELL("stat -c %a cache/jostle/sites cache/jostle/sites/*")->out,
                     "700\n600\n");

    static const char *const damage[] = {"printf X | dd of=$f bs=1 seek=2 conv=notrunc",
                                         "truncate -s 12 $f", "truncate -s 0 $f",
                                         "chmod 777 cache/jostle/sites"};
    for (size_t i = 0; i < G_N_ELEMENTS(damage); i++) {
        cache_save(1, bytes);
        cr_assert(is_cached(1, bytes));
        assert_status(SHELL(formatted("f=$(echo cache/jostle/sites/*); %s", damage[i])), 0);
        cr_assert_not(is_cached(1, bytes), "%s", damage[i]);
    }
}

Test(sites_modules, cached_calls_make_the_same_patch)
{
    const struct image *libc = &open_binary(library("libc.so.6", "getpid"))->image;
    struct calls built, loaded;
    calls_load_or_build(&built, libc, &(struct calls_order){0}, 1);
    cache_flush();
    /* Another image under the same key shows that nothing is decoded again. */
    calls_load_or_build(&loaded, &open_binary(path_of(g_free))->image, &(struct calls_order){0}, 1);
    g_autoptr(GBytes) expected = assemble_patch(libc, &built, NULL, (struct address_range){0});
    g_autoptr(GBytes) actual = assemble_patch(libc, &loaded, NULL, (struct address_range){0});
    cr_assert_gt(loaded.syscalls, 100);
    cr_assert(g_bytes_equal(expected, actual));
    calls_clear(&built);
    calls_clear(&loaded);
}

Test(sites_modules, works_without_a_cache)
{
    write_text("cache", "a file in the folder's place");
    cr_assert_gt(patch_of(path_of(g_free), NULL)->sites.count, 5000);
}
