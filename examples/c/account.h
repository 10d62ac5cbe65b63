/* An account that two threads can overdraw. Build with -DFIXED for the mended one. */
#ifndef ACCOUNT_H
#define ACCOUNT_H

/* Starts with `balance`, lets two threads each try to withdraw `amount`, and returns what is left.
 */
int withdraw_twice(int balance, int amount);

#endif
