#include "command.h"

#include "base/message.h"
#include "base/self.h"
#include "sites/cache.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern const struct command *const __start_jostle_commands[];
extern const struct command *const __stop_jostle_commands[];

static const struct command *running;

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

/* Or a descriptor of jostle's own would be taken for a standard stream. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

static int report_error(char **argv, const GError *error)
{
    say_error(error);
    for (; *argv && strcmp(*argv, "--") != 0; argv++) {
        if (strcmp(*argv, "--json") == 0) {
            g_autofree char *message = g_utf8_make_valid(error->message, -1);
            json_auto_t *result = json_pack("{ssss}", "verdict", "error", "message", message);
            json_dumpf(result, stdout, 0);
            putchar('\n');
            break;
        }
    }
    return self_interrupted() ? 128 + self_interrupted() : STATUS_ERROR;
}

int command_main(int argc, char **argv)
{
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
        self_start();
        status = running->run(argc - 1, argv + 1, &error);
        cache_flush();
    } else {
        fail(&error, "there is no command '%s'; 'jostle --help' lists them", name);
    }
    return error ? report_error(argv, error) : status;
}
