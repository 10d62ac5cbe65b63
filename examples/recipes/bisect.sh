#!/bin/sh
# git bisect start BAD GOOD && git bisect run /path/outside/the/checkout/bisect.sh
# jostle's exit status is what git wants: 0 is good, 1 is bad, and 125 skips the commit.
cc -g -pthread account.c plain_test.c -o plain_test || exit 125
exec jostle run --runs 500 --no-shrink -- ./plain_test
