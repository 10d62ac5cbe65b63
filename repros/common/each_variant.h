/* Declares one Criterion test for each variant. The body that follows receives `variant`. */
#ifndef REPROS_EACH_VARIANT_H
#define REPROS_EACH_VARIANT_H

#include "options.h"

#include <criterion/criterion.h>

#define TEST_ONE_VARIANT(suite, name, suffix, value) \
    Test(suite, name##_##suffix)                     \
    {                                                \
        suite##_##name(value);                       \
    }

#define TEST_BUGGY_AND_FIXED(suite, name)               \
    static void suite##_##name(enum variant variant);   \
    TEST_ONE_VARIANT(suite, name, buggy, VARIANT_BUGGY) \
    TEST_ONE_VARIANT(suite, name, fixed, VARIANT_FIXED) \
    static void suite##_##name(enum variant variant)

#define TEST_EACH_VARIANT(suite, name)                            \
    static void suite##_##name(enum variant variant);             \
    TEST_ONE_VARIANT(suite, name, half_fixed, VARIANT_HALF_FIXED) \
    TEST_BUGGY_AND_FIXED(suite, name)

#endif
