/* Private to the support code. */
#ifndef JOSTLE_TEST_KEEP_H
#define JOSTLE_TEST_KEEP_H

/* Holds on to `memory` until the test's process ends, so that it is no leak. Returns it. */
void *keep_until_exit(void *memory);

#endif
