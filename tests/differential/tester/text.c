/* A program as text:
 *
 *     program AB C        # A and B are threads of one process, and C is its child
 *     A read pipe.in 8
 *     C write pipe.out 1
 *     hang                # optional; see `hangs` in program.h
 */
#include "tester.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { COMMENT_COLUMN = 44 };

/* A word's name may have spaces in it, which its text leaves out. */
static char *spell(const struct word *word)
{
    g_auto(GStrv) parts = g_strsplit(word->name, " ", 0);
    return g_strjoinv("", parts);
}

static bool read_cast(char **words, struct program *program)
{
    for (uint8_t process = 0; words[process]; process++) {
        for (const char *actor = words[process]; *actor; actor++) {
            if (program->actor_count == MAX_ACTORS || *actor != 'A' + program->actor_count)
                return false;
            program->process[program->actor_count++] = process;
        }
    }
    return program->actor_count >= 2;
}

static bool read_argument(const char *text, const struct domain *domain, int32_t *value)
{
    for (size_t i = 0; i < domain->count; i++) {
        g_autofree char *name = spell(&domain->words[i]);
        if (domain_has(domain, &domain->words[i]) && strcmp(name, text) == 0) {
            *value = domain->words[i].value;
            return true;
        }
    }
    return false;
}

static bool read_step(char **words, struct program *program)
{
    struct step step = {.actor = (uint16_t)(words[0][0] - 'A')};
    if (step.actor >= program->actor_count || words[0][1] || !words[1] ||
        program->step_count == MAX_STEPS)
        return false;
    const struct call *call;
    while ((call = call_at(step.call)) && strcmp(call->name, words[1]) != 0)
        step.call++;
    if (!call || g_strv_length(words + 2) != call_argument_count(call))
        return false;
    for (size_t i = 0; words[2 + i]; i++)
        if (!read_argument(words[2 + i], &call->arguments[i], &step.arguments[i]))
            return false;
    program->steps[program->step_count++] = step;
    return program->actor_count == MAX_ACTORS || !(step_topics(&step) & TOPIC_THIRD_ACTOR);
}

static bool read_line(char *line, GArray *programs)
{
    *strchrnul(line, '#') = '\0';
    if (!*g_strstrip(line))
        return true;
    g_auto(GStrv) words = g_regex_split_simple("\\s+", line, 0, 0);
    const bool begins = strcmp(words[0], "program") == 0;
    if (begins)
        g_array_append_val(programs, (struct program){0});
    if (programs->len == 0)
        return false;
    struct program *program = &g_array_index(programs, struct program, programs->len - 1);
    if (strcmp(line, "hang") == 0)
        return program->hangs = true;
    return begins ? read_cast(words + 1, program) : read_step(words, program);
}

void programs_read(const char *path, GArray *programs)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error))
        errx(2, "%s", error->message);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (size_t i = 0; lines[i]; i++)
        if (!read_line(lines[i], programs))
            errx(2, "%s:%zu: '%s' is no part of a program; tests/differential/steps has the calls",
                 path, i + 1, lines[i]);
}

/* An actor that merely stays blocked is mentioned only if `fully`. */
static void add_outcome(GString *text, const struct outcome *outcome, size_t actor, size_t row,
                        bool fully)
{
    const char name = (char)('A' + actor);
    if (outcome->handlers)
        g_string_append_printf(text, " %c handles %u (signal %u, code %d);", name,
                               outcome->handlers, outcome->signal, outcome->code);
    if (outcome->state == ACTOR_ABSENT)
        g_string_append_printf(text, " %c is stopped or dead;", name);
    if (outcome->state == ACTOR_BLOCKED && (fully || outcome->step == row))
        g_string_append_printf(text, " %c does not return;", name);
    if (outcome->state != ACTOR_RETURNED)
        return;
    if (outcome->result < 0)
        g_string_append_printf(text, " %c gets %s", name, strerrorname_np(-outcome->result));
    else
        g_string_append_printf(text, " %c gets %d", name, outcome->result);
    if (outcome->detail)
        g_string_append_printf(text, " with %d", outcome->detail);
    g_string_append_c(text, ';');
}

static void print_row(const char *before, const char *label, const struct trace *trace, size_t row)
{
    g_autoptr(GString) text = g_string_new(trace->rows[row].taken ? "" : " left out;");
    for (size_t i = 0; i < MAX_ACTORS; i++)
        add_outcome(text, &trace->rows[row].actors[i], i, row, *label);
    printf("%-*s #%s%.*s\n", COMMENT_COLUMN, before, label, (int)text->len - 1, text->str);
}

static void print_line(const char *line, size_t row, const struct trace *kernel,
                       const struct trace *jostle)
{
    if (!kernel) {
        puts(line);
    } else if (!jostle->complete ||
               memcmp(&kernel->rows[row], &jostle->rows[row], sizeof(struct row)) == 0) {
        print_row(line, "", kernel, row);
    } else {
        print_row(line, " Linux: ", kernel, row);
        print_row("", " jostle:", jostle, row);
    }
}

void program_print(const struct program *program, const struct trace *kernel,
                   const struct trace *jostle)
{
    printf("program");
    for (size_t i = 0; i < program->actor_count; i++)
        printf("%s%c", i == 0 || program->process[i] != program->process[i - 1] ? " " : "",
               (char)('A' + i));
    putchar('\n');
    for (size_t i = 0; i < program->step_count; i++) {
        const struct step *step = &program->steps[i];
        const struct call *call = call_at(step->call);
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "%c %s", 'A' + step->actor, call->name);
        for (size_t argument = 0; argument < call_argument_count(call); argument++) {
            g_autofree char *word = spell(step_word(step, argument));
            g_string_append_printf(line, " %s", word);
        }
        print_line(line->str, i, kernel, jostle);
    }
    if (program->hangs)
        print_line("hang", program->step_count, kernel, jostle);
}
