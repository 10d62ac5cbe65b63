"""A test that sleeps where it should wait. FIXED=1 mends it.

jostle suite -- pytest
"""

import os
import queue
import threading
import time


def test_mail_is_sent() -> None:
    waiting: queue.Queue[str] = queue.Queue()
    outbox: list[str] = []
    sender = threading.Thread(target=lambda: outbox.append(waiting.get()))
    sender.start()

    waiting.put("hello")
    if os.environ.get("FIXED"):
        sender.join()
    else:
        time.sleep(0.02)
    assert outbox == ["hello"]
