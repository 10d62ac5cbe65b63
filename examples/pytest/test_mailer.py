"""A test that sleeps where it should wait. FIXED=1 mends it.

jostle run -- pytest -p no:cacheprovider test_mailer.py
"""

import os
import threading
import time


def test_mail_is_sent() -> None:
    outbox: list[str] = []

    def send() -> None:
        time.sleep(0.001)
        outbox.append("hello")

    sender = threading.Thread(target=send)
    sender.start()
    if os.environ.get("FIXED"):
        sender.join()
    else:
        time.sleep(0.02)
    assert outbox == ["hello"]
