/* cc -g -pthread account.c criterion_test.c -lcriterion -o tests
 * jostle suite -- ./tests */
#include "account.h"

#include <criterion/criterion.h>

Test(account, pays_what_it_can)
{
    cr_assert_eq(withdraw_twice(100, 50), 0);
}

Test(account, is_never_overdrawn)
{
    cr_assert_eq(withdraw_twice(100, 70), 30);
}
