/* The frame of a page that loads nothing, and runs no script but its own. */
#ifndef JOSTLE_HTML_H
#define JOSTLE_HTML_H

#include "finding/model.h"

/* `style` follows that of page.css. Both calls must get the same script. */
void html_begin(GString *out, const char *title, const char *style, const char *script);
void html_end(GString *out, const char *script);

/* These two escape `text`, which is already `printable`. In prose, names stand between backticks.
 */
void html_element(GString *out, const char *tag, const char *text);
void html_prose(GString *out, const char *text);

/* Nothing for a finding that has no contrast. */
void html_contrast(GString *out, const struct finding *finding);

#endif
