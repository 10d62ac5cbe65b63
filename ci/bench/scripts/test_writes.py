"""Two threads append to one file."""

import threading
from pathlib import Path


def test_writes(tmp_path: Path) -> None:
    lock = threading.Lock()
    path = tmp_path / "log"

    def append() -> None:
        with lock, path.open("a") as log:
            log.write("x")

    threads = [threading.Thread(target=append) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert path.read_text() == "xx"
