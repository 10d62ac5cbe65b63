/* A test that is a program of its own, as CTest and Meson have them. */
#include "account.h"

#include <stdio.h>

int main(void)
{
    const int left = withdraw_twice(100, 70);
    printf("%d left\n", left);
    return left == 30 ? 0 : 1;
}
