/* The options file. */
#include "commands/run_config.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const GOptionEntry entries[] = {{.long_name = "time", .arg = G_OPTION_ARG_FILENAME},
                                           {.long_name = "clients", .arg = G_OPTION_ARG_NONE},
                                           {0}};
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) lines = config_parse("file", (const char *)data, size, entries, &error);
    if (!lines == !error)
        abort();
    return 0;
}
