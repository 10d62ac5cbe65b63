#include "text.h"

#include "protocol/arch/kernel.h"
#include "protocol/place.h"

#include <fcntl.h>

/* libc's versions use vector registers, and sanitizers intercept them. The empty asm statements
 * stop the compiler from turning a loop back into a call of the function itself. */

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
    void *cursor = to;
    __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    void *cursor = to;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(size) : "a"(byte) : "memory");
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    volatile unsigned char *target = to;
    const unsigned char *source = from;
    if ((uintptr_t)to < (uintptr_t)from)
        for (size_t i = 0; i < size; i++)
            target[i] = source[i];
    else
        while (size-- > 0)
            target[size] = source[size];
    return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
    const unsigned char *left = a, *right = b;
    for (size_t i = 0; i < size; i++) {
        __asm__("");
        if (left[i] != right[i])
            return left[i] - right[i];
    }
    return 0;
}

/* clang emits calls of this for memcmp(...) == 0. */
int bcmp(const void *a, const void *b, size_t size) __attribute__((alias("memcmp")));

size_t strlen(const char *text)
{
    size_t length = 0;
    for (; text[length]; length++)
        __asm__("");
    return length;
}

int strncmp(const char *a, const char *b, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (a[i] != b[i] || !a[i])
            return (unsigned char)a[i] - (unsigned char)b[i];
    return 0;
}

int strcmp(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return (unsigned char)*a - (unsigned char)*b;
}

struct output {
    char *buffer;
    size_t size;
    size_t length;
};

static void put(struct output *out, char character)
{
    if (out->length + 1 < out->size)
        out->buffer[out->length++] = character;
}

static void put_number(struct output *out, uint64_t number, uint64_t width)
{
    char digits[20];
    size_t count = 0;
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    for (; width > count; width--)
        put(out, '0');
    while (count > 0)
        put(out, digits[--count]);
}

size_t text_vformat(char *buffer, size_t size, const char *format, va_list arguments)
{
    struct output out = {buffer, size, 0};
    for (; *format; format++) {
        if (*format != '%' || !format[1] || *++format == '%') {
            put(&out, *format);
            continue;
        }
        const uint64_t width = text_number(&format, 3);
        const bool wide = *format == 'l' || *format == 'z';
        format += wide;
        if (*format == 's') {
            for (const char *text = va_arg(arguments, const char *); text && *text; text++)
                put(&out, *text);
        } else if (*format == 'u') {
            put_number(&out, wide ? va_arg(arguments, uint64_t) : va_arg(arguments, unsigned),
                       width);
        } else if (*format == 'd') {
            const long number = wide ? va_arg(arguments, long) : va_arg(arguments, int);
            if (number < 0)
                put(&out, '-');
            put_number(&out, number < 0 ? -(uint64_t)number : (uint64_t)number, width);
        } else {
            break;
        }
    }
    buffer[out.length] = '\0';
    return out.length;
}

size_t text_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t length = text_vformat(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

const char *text_after(const char *text, const char *prefix)
{
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

const char *text_find(const char *text, const char *part)
{
    const char *rest = NULL;
    for (; *text && !rest; text++)
        rest = text_after(text, part);
    return rest;
}

const char *text_base_name(const char *path)
{
    const char *name = path;
    for (; *path; path++)
        if (*path == '/')
            name = path + 1;
    return name;
}

uint64_t text_number(const char **text, unsigned limit)
{
    uint64_t number = 0;
    for (; limit > 0 && **text >= '0' && **text <= '9'; limit--)
        number = number * 10 + (uint64_t)(*(*text)++ - '0');
    return number;
}

uint64_t text_hash(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = hash_mix(hash, (unsigned char)*text);
    return hash;
}

long text_read_file(const char *path, char *buffer, size_t size)
{
    const long fd = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    const long length = fd < 0 ? fd : KERNEL(SYS_read, fd, buffer, size - 1);
    KERNEL(SYS_close, fd);
    buffer[length < 0 ? 0 : length] = '\0';
    return length;
}
