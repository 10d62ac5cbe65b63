/* Makes a static program one that jostle cannot enter, by putting a part of it above 2 GiB. Its
 * command line needs -static -Wl,--section-start=.far=0x100000000. */
#ifndef JOSTLE_TESTS_UNCONTROLLED_H
#define JOSTLE_TESTS_UNCONTROLLED_H

static const char far_away __attribute__((section(".far"), used)) = 1;

#endif
