"""Usage: compute.py THREADS. With 0, the main thread does the work."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor


def steps(number: int) -> int:
    count = 0
    while number > 1:
        number = number // 2 if number % 2 == 0 else 3 * number + 1
        count += 1
    return count


def work(last: int) -> int:
    return sum(steps(number) for number in range(1, last))


# The start of a run is shared up to here, and would otherwise hold all the work.
os.getpid()
threads = int(sys.argv[1])
if threads:
    with ThreadPoolExecutor(threads) as pool:
        print(sum(pool.map(work, [10_000] * threads)))
else:
    print(work(20_000))
