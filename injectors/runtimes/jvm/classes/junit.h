/* For `jostle suite`: lists JUnit's tests, and disables all but one, by their annotations. So it
 * works under any launcher. See JAVA_TEST_VARIABLE; without that, these do nothing. */
#ifndef JOSTLE_JUNIT_H
#define JOSTLE_JUNIT_H

#include "class_file.h"

#define VISIBLE_ANNOTATIONS "RuntimeVisibleAnnotations"

/* `annotations` is the content of that attribute of a method. If the method is a test that is not
 * to run, writes the new content to `disabled`. Returns whether it is the one that is. */
bool junit_choose(struct pool *pool, const char *class, const char *method,
                  struct reader annotations, struct writer *disabled);

/* The chosen test has been called. */
void junit_test_starts(void);

#endif
