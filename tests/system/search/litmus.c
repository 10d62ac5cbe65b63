/* The store-buffer injector against a model of x86-TSO that shares nothing with it: the abstract
 * machine of Sewell and others (CACM 2010), explored in full.
 *
 * A program is its threads between bars. "x1" stores 1 to x, "x?" loads it, "x!2" exchanges it with
 * 2, and "f" is a fence. An outcome is what each load and exchange read, and then x, y and z. */
#include "support/support.h"

enum { THREADS = 4, STEPS = 4, CELLS = 3, RANDOM_PROGRAMS = 12 };

struct step {
    char kind; /* 's', '?', '!', 'f', or 0 after the last */
    uint8_t cell, value, slot;
};

struct program {
    struct step steps[THREADS][STEPS + 1];
    int threads, slots;
};

struct machine {
    uint8_t next[THREADS], waiting[THREADS], memory[CELLS], read[THREADS * STEPS];
    struct step buffer[THREADS][STEPS];
};

static struct program parse(const char *text)
{
    struct program program = {.threads = 1};
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    int count = 0;
    for (char **word = words; *word; word++) {
        const char *w = *word;
        if (*w == '|') {
            program.threads++;
            count = 0;
            continue;
        }
        struct step step = {.kind = 'f'};
        if (*w != 'f')
            step = (struct step){g_ascii_isdigit(w[1]) ? 's' : w[1], *w - 'x',
                                 w[strlen(w) - 1] - '0', 0};
        if (step.kind == '?' || step.kind == '!')
            step.slot = program.slots++;
        program.steps[program.threads - 1][count++] = step;
    }
    return program;
}

/* False if the thread cannot take its next step now. */
static bool execute(struct machine *machine, int thread, struct step step)
{
    if (!step.kind || (machine->waiting[thread] && (step.kind == 'f' || step.kind == '!')))
        return false;
    machine->next[thread]++;
    if (step.kind == 's')
        machine->buffer[thread][machine->waiting[thread]++] = step;
    if (step.kind == '?' || step.kind == '!')
        machine->read[step.slot] = machine->memory[step.cell];
    if (step.kind == '!')
        machine->memory[step.cell] = step.value;
    for (int i = 0; step.kind == '?' && i < machine->waiting[thread]; i++)
        if (machine->buffer[thread][i].cell == step.cell)
            machine->read[step.slot] = machine->buffer[thread][i].value;
    return true;
}

static void explore(const struct program *program, const struct machine *machine, GHashTable *seen,
                    GHashTable *outcomes)
{
    if (!g_hash_table_add(seen, g_bytes_new(machine, sizeof *machine)))
        return;
    bool moved = false;
    for (int thread = 0; thread < program->threads; thread++) {
        struct machine after = *machine;
        if (execute(&after, thread, program->steps[thread][after.next[thread]])) {
            explore(program, &after, seen, outcomes);
            moved = true;
        }
        after = *machine;
        struct step *buffer = after.buffer[thread];
        if (after.waiting[thread]) {
            after.memory[buffer->cell] = buffer->value;
            memmove(buffer, buffer + 1, --after.waiting[thread] * sizeof *buffer);
            buffer[after.waiting[thread]] = (struct step){0};
            explore(program, &after, seen, outcomes);
            moved = true;
        }
    }
    char outcome[THREADS * STEPS + CELLS + 1] = "";
    for (int i = 0; i < program->slots + CELLS; i++)
        outcome[i] =
            '0' + (i < program->slots ? machine->read[i] : machine->memory[i - program->slots]);
    if (!moved)
        g_hash_table_add(outcomes, g_strdup(outcome));
}

/* Between commas. */
static const char *allowed_outcomes(const char *text)
{
    const struct program program = parse(text);
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GHashTable) outcomes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    explore(&program, &(struct machine){0}, seen, outcomes);
    g_autofree char **list = (char **)g_hash_table_get_keys_as_array(outcomes, NULL);
    g_autofree char *joined = g_strjoinv(",", list);
    return formatted("%s", joined);
}

static void write_thread(GString *source, const struct step *step)
{
    for (; step->kind; step++) {
        if (step->kind == 's')
            g_string_append_printf(source, "m[%d] = %d; ", step->cell, step->value);
        else if (step->kind == '?')
            g_string_append_printf(source, "r[%d] = m[%d]; ", step->slot, step->cell);
        else if (step->kind == '!')
            g_string_append_printf(source, "r[%d] = __atomic_exchange_n(m + %d, %d, 5); ",
                                   step->slot, step->cell, step->value);
        else
            g_string_append(source, "__builtin_ia32_mfence(); ");
    }
}

/* Builds "./litmus NUMBER ALLOWED [all]", which aborts at any other outcome. With `all`, a search
 * must also reach each of those. */
static void build(const char *const *programs, size_t count)
{
    g_autoptr(GString) source = g_string_new(
        "#include <jostle.h>\n#include <pthread.h>\n#include <stdlib.h>\n#include <string.h>\n"
        "static volatile int m[3], r[16];\n");
    g_autoptr(GString) table =
        g_string_new("static const struct { int slots; void *(*threads[5])(void *); } all[] = {\n");
    for (size_t i = 0; i < count; i++) {
        const struct program program = parse(programs[i]);
        g_string_append_printf(table, "{%d, {", program.slots);
        for (int thread = 0; thread < program.threads; thread++) {
            g_string_append_printf(source, "static void *t%zu_%d(void *p) { ", i, thread);
            write_thread(source, program.steps[thread]);
            g_string_append(source, "return p; }\n");
            g_string_append_printf(table, "t%zu_%d, ", i, thread);
        }
        g_string_append(table, "}},\n");
    }
    g_string_append_printf(
        source,
        "%s};\nint main(int argc, char **argv) {\n"
        "int n = atoi(argv[1]), slots = all[n].slots, count = 0, found = 0; pthread_t t[4]; char "
        "o[20] = \"\";\n"
        "for (; all[n].threads[count]; count++) pthread_create(t + count, 0, "
        "all[n].threads[count], 0);\n"
        "while (count--) pthread_join(t[count], 0);\n"
        "for (int i = 0; i < slots + 3; i++) o[i] = '0' + (i < slots ? r[i] : m[i - slots]);\n"
        "for (char *a; (a = strsep(argv + 2, \",\"));) {\n"
        "found |= !strcmp(a, o); if (argc > 3) JOSTLE_MUST_REACH(a, !strcmp(a, o)); }\n"
        "if (!found) abort(); }\n",
        table->str);
    write_text("litmus.c", source->str);
    assert_status(SHELL("cc -O1 -pthread -I" SOURCE_ROOT "/kit/include litmus.c -o litmus"), 0);
}

static bool allows(const char *program, const char *outcome)
{
    return strstr(allowed_outcomes(program), outcome);
}

Test(litmus, the_model_gives_the_published_verdicts)
{
    cr_assert(allows("x1 y? | y1 x?", "00110"));
    cr_assert_not(allows("x1 f y? | y1 f x?", "00110"));
    cr_assert_not(allows("x1 y1 | y? x?", "10110"));
    cr_assert_not(allows("x1 | y1 | x? y? | y? x?", "1010110"));
    cr_assert(allows("x1 x? y? | y2 x2", "10120"));
}

Test(litmus, standard_shapes_show_every_allowed_outcome_and_no_other)
{
    static const char *const programs[] = {
        "x1 y? | y1 x?",           /* SB */
        "x1 f y? | y1 x?",         /* SB with one fence */
        "x1 f y? | y1 f x?",       /* SB with both */
        "x!1 y? | y!1 x?",         /* SB with exchanges */
        "x1 x? y? | y1 y? x?",     /* SB, reading its own store */
        "x1 y1 | y? x?",           /* MP */
        "x? y1 | y? x1",           /* LB */
        "x1 y1 | y2 x?",           /* R */
        "x2 y1 | y? x1",           /* S */
        "x1 y2 | y1 x2",           /* 2+2W */
        "x1 x? y? | y2 x2",        /* n6 */
        "x1 | x? y1 | y? x?",      /* WRC */
        "x1 | x? y? | y1 x?",      /* RWC */
        "x1 x? y? | y1 | y? x?",   /* n7 */
        "x1 y? | y1 z? | z1 x?",   /* 3.SB */
        "x1 | y1 | x? y? | y? x?", /* IRIW */
    };
    build(programs, G_N_ELEMENTS(programs));
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        assert_passes("--runs", "200", "--", "./litmus", formatted("%zu", i),
                      allowed_outcomes(programs[i]), "all");
}

static const char *random_program(GRand *random)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int thread = 0, threads = g_rand_int_range(random, 2, 4), value = 0; thread < threads;
         thread++) {
        for (int i = 0; i < (threads == 2 ? 4 : 3); i++) {
            const int kind = g_rand_int_range(random, 0, i == 0 ? 5 : 12);
            const char cell = 'x' + g_rand_int_range(random, 0, threads);
            if (kind < 5 || kind == 10)
                g_string_append_printf(text, kind < 5 ? "%c%d " : "%c!%d ", cell, ++value);
            else
                g_string_append_printf(text, kind < 10 ? "%c? " : "f ", cell);
        }
        g_string_append(text, thread + 1 < threads ? "| " : "");
    }
    return formatted("%s", g_strchomp(text->str));
}

Test(litmus, random_programs_show_no_forbidden_outcome)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const char *programs[RANDOM_PROGRAMS];
    for (size_t i = 0; i < RANDOM_PROGRAMS; i++)
        programs[i] = random_program(random);
    build(programs, RANDOM_PROGRAMS);
    for (size_t i = 0; i < RANDOM_PROGRAMS; i++)
        assert_passes("--runs", "250", "--strategy", "buffer", "--strategy", "deepen", "--strategy",
                      "sample", "--", "./litmus", formatted("%zu", i),
                      allowed_outcomes(programs[i]));
}
