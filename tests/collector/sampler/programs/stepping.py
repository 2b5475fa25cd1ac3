"""Sleeps for as long as it is told before it loads the probe, and then takes steps on a thread."""

import os
import sys
import threading
import time

import stepscope


def prepare() -> None:
    time.sleep(float(sys.argv[1]))


def loop() -> None:
    time.sleep(0.3)
    for _ in range(30):
        with stepscope.scope("work"):
            time.sleep(0.01)
        stepscope.step()


prepare()
with stepscope.scope("main"):
    thread = threading.Thread(target=loop)
    thread.start()
    thread.join()
print(os.getpid(), flush=True)
