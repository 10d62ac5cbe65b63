#include "command.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

extern const struct command *const __start_jostle_commands[];
extern const struct command *const __stop_jostle_commands[];

static const struct command *running;
static volatile sig_atomic_t interruption;
static uint64_t start_time;

static uint64_t monotonic_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t command_elapsed(void)
{
    return monotonic_time() - start_time;
}

int command_interrupted(void)
{
    return interruption;
}

void command_resume(void)
{
    interruption = 0;
}

bool fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(JOSTLE_ERROR, ERROR_OTHER, format, arguments));
    va_end(arguments);
    return false;
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(raw, -1);
    g_autoptr(GString) line = g_string_new("jostle: ");
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        const gunichar character = g_utf8_get_char(at);
        if (g_unichar_iscntrl(character))
            g_string_append_printf(line, "\\x%02x", character);
        else
            g_string_append_unichar(line, character);
    }
    fprintf(stderr, "%s\n", line->str);
}

char *command_installed_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *path = g_build_filename(self ? self : "", "..", "..", relative, NULL);
    return g_canonicalize_filename(path, NULL);
}

bool parse_duration(const char *option, const char *text, uint64_t *nanoseconds, GError **error)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"", 1e9},   {"ns", 1},     {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
    char *unit = NULL;
    const double number = g_ascii_strtod(text, &unit);
    const bool is_number = unit != text && strspn(text, "0123456789.") == (size_t)(unit - text);
    unit += strspn(unit, " ");
    for (size_t i = 0; is_number && i < G_N_ELEMENTS(units); i++) {
        if (g_ascii_strcasecmp(unit, units[i].name) == 0 && number * units[i].nanoseconds < 4e18) {
            *nanoseconds = (uint64_t)(number * units[i].nanoseconds);
            return true;
        }
    }
    return fail(error, "'%s' is not a duration for %s; write one such as 500ms, 30s or 2h", text,
                option);
}

bool command_parse(int argc, char **argv, const GOptionEntry *entries, GStrv *operands, GStrv *rest,
                   GError **error)
{
    int count = 0;
    while (count < argc && strcmp(argv[count], "--") != 0)
        count++;
    g_autofree char **words = g_memdup2(argv, ((size_t)count + 1) * sizeof *argv);
    words[count] = NULL;
    g_autofree char *name = g_strconcat("jostle ", running->name, NULL);
    g_autofree char *examples = g_strconcat("Examples:\n", running->examples, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(running->usage);
    g_option_context_set_summary(context, running->summary);
    g_option_context_set_description(context, running->examples ? examples : NULL);
    if (entries)
        g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) problem = NULL;
    int left = count;
    if (!g_option_context_parse(context, &left, &words, &problem)) {
        if (problem->domain == JOSTLE_ERROR)
            return fail(error, "%s", problem->message);
        return fail(error, "%s; see '%s --help'", problem->message, name);
    }
    *operands = g_strdupv(words + 1);
    *rest = count < argc ? g_strdupv(argv + count + 1) : NULL;
    return true;
}

static int by_name(const void *a, const void *b)
{
    const struct command *const *left = a, *const *right = b;
    return strcmp((*left)->name, (*right)->name);
}

static size_t command_count(void)
{
    return ((uintptr_t)__stop_jostle_commands - (uintptr_t)__start_jostle_commands) /
           sizeof(void *);
}

static void print_help(FILE *stream)
{
    const size_t count = command_count();
    g_autofree const struct command **sorted =
        g_memdup2(__start_jostle_commands, count * sizeof(void *));
    qsort(sorted, count, sizeof(void *), by_name);
    fputs("jostle makes a rare hang or wrong result happen, replays it, and says why.\n\n"
          "Usage: jostle COMMAND [OPTIONS]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "  %-10s  %s\n", sorted[i]->name, sorted[i]->summary);
    fputs("\nStart with 'jostle run -- ./your-program'. 'jostle COMMAND --help' lists options.\n",
          stream);
}

static void on_interrupt(int signal)
{
    interruption = signal;
}

static void catch_interrupts(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction old;
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_interrupt}, &old);
        if (signals[i] == SIGHUP && old.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &old, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

/* Or a descriptor of jostle's own would be taken for a standard stream. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

static int report_error(char **argv, const GError *error)
{
    say("%s", error->message);
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strcmp(*argv, "--json") == 0) {
            g_autofree char *message = g_utf8_make_valid(error->message, -1);
            json_auto_t *result = json_pack("{ssss}", "verdict", "error", "message", message);
            json_dumpf(result, stdout, 0);
            putchar('\n');
            break;
        }
    }
    return interruption ? 128 + interruption : STATUS_ERROR;
}

int command_main(int argc, char **argv)
{
    start_time = monotonic_time();
    const char *name = argc > 1 ? argv[1] : "";
    if (g_strv_contains((const char *const[]){"", "help", "--help", "-h", NULL}, name)) {
        print_help(*name ? stdout : stderr);
        return *name ? STATUS_PASSED : STATUS_ERROR;
    }
    if (strcmp(name, "--version") == 0) {
        puts("jostle " JOSTLE_VERSION);
        return STATUS_PASSED;
    }
    for (size_t i = 0; i < command_count(); i++)
        if (strcmp(__start_jostle_commands[i]->name, name) == 0)
            running = __start_jostle_commands[i];
    g_autoptr(GError) error = NULL;
    int status = STATUS_ERROR;
    if (running) {
        fill_closed_streams();
        catch_interrupts();
        status = running->run(argc - 1, argv + 1, &error);
    } else {
        fail(&error, "there is no command '%s'; 'jostle --help' lists them", name);
    }
    return error ? report_error(argv, error) : status;
}
