#include "site.h"

#include "bytecode.h"

#include <string.h>

enum {
    SITES_PER_BLOCK = 4096,
    MOST_BLOCKS = 4096,
    HANDLES = 1024, /* a newer one takes the place of an older, whose field is then not known */
    /* Java 5's classes need no stack maps, and may have annotations. */
    HOOK_CLASS_VERSION = 49
};

static struct {
    uint32_t count;
    struct java_site **blocks;
    struct handle {
        uint64_t field;
        uint64_t member;
    } * handles;
} sites;

bool java_site_add(const struct java_site *site, uint32_t *number)
{
    if (sites.count == SITES_PER_BLOCK * MOST_BLOCKS)
        return false;
    if (!sites.blocks)
        sites.blocks = lasting_zeros(MOST_BLOCKS * sizeof(void *));
    if (sites.count % SITES_PER_BLOCK == 0)
        sites.blocks[sites.count / SITES_PER_BLOCK] = lasting_zeros(SITES_PER_BLOCK * sizeof *site);
    *number = sites.count++;
    struct java_site *added = java_site_at(*number);
    *added = *site;
    added->name = site->name ? lasting_text(site->name) : NULL;
    return true;
}

struct java_site *java_site_at(uint32_t number)
{
    return number < sites.count ? &sites.blocks[number / SITES_PER_BLOCK][number % SITES_PER_BLOCK]
                                : NULL;
}

void java_site_add_handle(uint64_t handle, uint64_t member)
{
    if (!sites.handles)
        sites.handles = lasting_zeros(HANDLES * sizeof *sites.handles);
    sites.handles[handle % HANDLES] = (struct handle){handle, member};
}

uint64_t java_site_member(const struct java_site *site)
{
    const struct handle *handle = sites.handles ? &sites.handles[site->handle % HANDLES] : NULL;
    return site->handle && handle && handle->field == site->handle ? handle->member : site->member;
}

static struct writer countdown_code(struct pool *pool, uint32_t class)
{
    enum { MAX_STACK = 5, MAX_LOCALS = 3, PAST_THE_CALL = 9 };
    const uint32_t field = pool_add_member(pool, true, class, "countdowns", "[I");
    const uint32_t reached = pool_add_member(pool, false, class, "reached", HOOK_TYPE);
    /* clang-format off */
    const uint8_t code[] = {
        GETSTATIC, 0, (uint8_t)field,
        ILOAD_0 + 2, SIPUSH, (COUNTDOWNS - 1) >> 8, (COUNTDOWNS - 1) & UINT8_MAX, IAND,
        DUP2, IALOAD, ICONST_1, ISUB, DUP_X2, IASTORE,
        IFGE, 0, PAST_THE_CALL,
        ALOAD_0, ILOAD_0 + 1, ILOAD_0 + 2, INVOKESTATIC, 0, (uint8_t)reached,
        RETURN};
    /* clang-format on */
    struct writer content = {0};
    write_number(&content, MAX_STACK << 16 | MAX_LOCALS, 4);
    write_number(&content, sizeof code, 4);
    write_bytes(&content, code, sizeof code);
    write_number(&content, 0, 4); /* no handlers and no attributes */
    return content;
}

static void write_member(struct writer *body, struct pool *pool, uint32_t access, const char *name,
                         const char *type, uint32_t attributes)
{
    write_number(body, access | ACCESS_STATIC | ACCESS_SYNTHETIC, 2);
    write_number(body, pool_add_text(pool, name), 2);
    write_number(body, pool_add_text(pool, type), 2);
    write_number(body, attributes, 2);
}

/* The annotation keeps it out of stack traces, such as that of a StackOverflowError. */
static void write_hook(struct writer *body, struct pool *pool, const char *name, const char *type,
                       const struct writer *code)
{
    write_member(body, pool, ACCESS_PUBLIC | (code ? 0 : ACCESS_NATIVE), name, type, code ? 2 : 1);
    if (code)
        write_attribute(body, pool_add_text(pool, "Code"), code);
    struct writer annotations = {0};
    write_number(&annotations, 1, 2);
    write_number(&annotations, pool_add_text(pool, "Ljdk/internal/vm/annotation/Hidden;") << 16, 4);
    write_attribute(body, pool_add_text(pool, "RuntimeVisibleAnnotations"), &annotations);
}

struct writer java_site_hook_class(void)
{
    struct pool pool = {.count = 1};
    struct writer body = {0}, class = {0};
    const uint32_t self = pool_add_class(&pool, HOOK_CLASS);
    const struct writer code = countdown_code(&pool, self);
    write_number(&body, ACCESS_PUBLIC | ACCESS_FINAL | ACCESS_SYNTHETIC, 2);
    write_number(&body, self << 16 | pool_add_class(&pool, "java/lang/Object"), 4);
    write_number(&body, 1, 4); /* no interfaces, and one field */
    write_member(&body, &pool, ACCESS_PRIVATE, "countdowns", "[I", 0);
    write_number(&body, 3, 2);
    write_hook(&body, &pool, "at", HOOK_TYPE, &code);
    write_hook(&body, &pool, "reached", HOOK_TYPE, NULL);
    write_hook(&body, &pool, "done", HOOK_DONE_TYPE, NULL);
    write_number(&body, 0, 2);
    write_number(&class, CLASS_MAGIC, 4);
    write_number(&class, HOOK_CLASS_VERSION, 4);
    write_number(&class, pool.count, 2);
    write_bytes(&class, pool.added.bytes, pool.added.size);
    write_bytes(&class, body.bytes, body.size);
    return class;
}
