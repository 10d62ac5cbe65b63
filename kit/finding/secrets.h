/* Finds secrets in text: whole, in pieces, and in the encodings that programs print. A set belongs
 * to one thread at a time. */
#ifndef JOSTLE_FINDING_SECRETS_H
#define JOSTLE_FINDING_SECRETS_H

#include <glib.h>
#include <stdbool.h>

typedef struct secrets secrets_t;

/* Where a secret was found. `name` belongs to the set. */
struct secret_match {
    const char *name; /* of the variable */
    size_t offset;    /* in its value; only in a restorable set */
    size_t length;
    bool whole;
    bool is_base64;
};

/* A `restorable` set finds only what can be put back from the value, and needs more evidence,
 * since whatever it finds makes a replay depend on the variable. */
secrets_t *secrets_new(bool restorable);
void secrets_free(secrets_t *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(secrets_t, secrets_free)

/* Adds what is secret by its name or its shape in a variable's value. */
void secrets_add(secrets_t *secrets, const char *name, const char *value);

/* Adds the whole of a value that shows no sign of being secret, if it is long enough to be one. */
void secrets_add_doubtful(secrets_t *secrets, const char *name, const char *value);

/* Replaces each match with what `write` appends. Goes on past a zero byte. */
void secrets_replace(const secrets_t *secrets, GString *text,
                     void (*write)(GString *out, const struct secret_match *match));

/* The length of the next password in a command at or after `*start`, which it moves there: a URL's,
 * or that of a setting such as --token=. 0 if there is none. */
size_t secrets_next_password(const GString *text, size_t *start);

/* Whether the word is an option such as --token, whose value is the next word. */
bool secrets_is_password_option(const char *word);

/* Hides the passwords of URLs and the bodies of private keys, wherever they came from. */
void secrets_hide_by_shape(GString *text);

/* Whether a file's text holds one of the set, one by its shape, or a setting that names one. */
bool secrets_are_in(const secrets_t *secrets, const char *text, size_t size);

#endif
