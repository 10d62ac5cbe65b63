/* The frame of a page that loads nothing, and runs no script but its own. */
#ifndef JOSTLE_HTML_H
#define JOSTLE_HTML_H

#include <glib.h>

/* `style` follows that of page.css. Both calls must get the same script. */
void html_begin(GString *out, const char *title, const char *style, const char *script);
void html_end(GString *out, const char *script);

#endif
