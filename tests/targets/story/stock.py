"""Bugs whose stories are checked. The argument chooses one."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

items = {"pen": 1}
lock = threading.Lock()


def price(name: str) -> int:
    return len(name)


def take(name: str) -> None:
    if name in items:
        price(name)
        del items[name]


def race_in_a_pool() -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(take, ["pen", "pen"]))


def audit() -> None:
    with lock:  # @audit
        items.clear()


def join_with_the_lock() -> None:
    auditor = threading.Thread(target=audit)
    with lock:
        auditor.start()
        auditor.join()


def restock() -> None:
    time.sleep(0.01)
    items["ink"] = 1  # @restock


def use_too_early() -> None:
    threading.Thread(target=restock).start()
    print(items["ink"])


globals()[sys.argv[1]]()
