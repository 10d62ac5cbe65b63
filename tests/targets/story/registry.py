"""A registry tests for a name and then fetches it, while another thread removes it."""

import threading


class Registry:
    def __init__(self) -> None:
        self.names = {"home": 1}
        self.found: list[int] = []

    def knows(self, name: str) -> bool:
        return name in self.names.keys() - set()

    def fetch(self, name: str) -> int:
        return self.names[name]  # @fetch

    def look_up(self) -> None:
        self.found.append(self.fetch("home") if self.knows("home") else 0)

    def forget(self) -> None:
        self.names.clear()  # @forget


registry = Registry()
threads = [threading.Thread(target=registry.look_up), threading.Thread(target=registry.forget)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert registry.found
