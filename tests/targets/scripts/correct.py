"""Correct uses of threads, tasks and finalizers, each of which a careless injector would break."""

import asyncio
import concurrent.futures
import gc
import logging
import os
import queue
import sys
import threading
import time
import weakref


def run_all(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def identity():
    assert threading.main_thread().native_id == os.getpid()
    assert sys.gettrace() is None


def unbroken_lines():
    """From 3.10, CPython has no place to switch threads between these lines."""
    count = 0

    def add():
        nonlocal count
        for _ in range(5):
            seen = count
            count = seen + 1

    run_all(add, add, add)
    assert count == 15 or sys.version_info < (3, 10)


def collector_settings():
    before = gc.get_threshold()
    gc.set_threshold(500, 9, 8)
    assert gc.get_threshold() == (500, 9, 8)
    gc.set_threshold(*before)

    gc.disable()
    cycle = threading.Event()
    cycle.itself = cycle
    reference = weakref.ref(cycle)
    del cycle
    assert [list(range(size)) for size in range(5)]
    assert reference() is not None
    gc.enable()


def producers_and_consumers():
    items = queue.Queue(2)
    taken = []

    def produce():
        for item in range(4):
            items.put(item, timeout=5)

    def consume():
        for _ in range(4):
            taken.append(items.get(timeout=5))
            logging.info("took one")

    run_all(produce, produce, consume, consume)
    assert sorted(taken) == [0, 0, 1, 1, 2, 2, 3, 3]


def spin():
    done = []

    def wait():
        while not done:
            pass

    run_all(wait, lambda: (time.sleep(0.001), done.append(True)))


def pool():
    with concurrent.futures.ThreadPoolExecutor(2) as executor:
        assert list(executor.map(abs, [-1, -2, -3], timeout=5)) == [1, 2, 3]


async def tasks():
    results = asyncio.gather(asyncio.to_thread(abs, -1), asyncio.sleep(0.1, 2))
    assert await asyncio.wait_for(results, 5) == [1, 2]


for case in (identity, unbroken_lines, collector_settings, producers_and_consumers, spin, pool):
    case()
asyncio.run(tasks())
