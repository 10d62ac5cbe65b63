#include "escape.h"

/* The report is the last thing printed, but may have a long backtrace. */
enum { TAIL_BYTES = 32 << 10 };

#define MISTAKES                                                                             \
    "std::(?:__1::)?(?:logic_error|out_of_range|length_error|invalid_argument|domain_error|" \
    "future_error|bad_(?:optional_access|variant_access|function_call|cast|any_cast|weak_ptr))"

/* What std::thread and std::mutex throw when they are misused. */
#define MISUSES "(?:Resource deadlock avoided|Invalid argument|Operation not permitted)"

static const char pattern[] =
    /* libstdc++ */
    "terminate called after throwing an instance of '(?!" MISTAKES
    "|std::system_error'\\s+what\\(\\):\\s+" MISUSES ")"
    /* libc++ */
    "|terminating (?:due to|with) uncaught exception of type (?!" MISTAKES
    "|std::__1::system_error: .*" MISUSES ")"
    /* Rust */
    "|panicked at .*\\n?.*(?:Os \\{ code: |\\(os error )\\d+|memory allocation of \\d+ bytes "
    "failed";

bool escape_is_reported(GBytes *output)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    gsize size = 0;
    const char *text = g_bytes_get_data(output, &size);
    const gsize tail = MIN(size, TAIL_BYTES);
    return tail > 0 &&
           g_regex_match_full(regex, text + size - tail, (gssize)tail, 0, 0, NULL, NULL);
}
