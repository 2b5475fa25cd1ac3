"""Puts threads into each state in turn. The function's name says which."""

import gc
import hashlib
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable

SECONDS = 0.4


def repeat(work: Callable[[], object]) -> None:
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        work()


def beside(main: Callable[[], object], *others: Callable[[], object]) -> None:
    threads = [threading.Thread(target=each) for each in others]
    for thread in threads:
        thread.start()
    main()
    for thread in threads:
        thread.join()


def hog() -> None:
    repeat(lambda: None)


def wants_gil() -> None:
    repeat(lambda: time.sleep(1e-5))


def sleeps() -> None:
    time.sleep(SECONDS)


def waits_for_queue() -> None:
    try:
        queue.Queue().get(timeout=SECONDS)
    except queue.Empty:
        return


def waits_for_socket() -> None:
    ours, theirs = socket.socketpair()
    threading.Timer(SECONDS, theirs.close).start()
    ours.recv(1)


def without_gil() -> None:
    repeat(lambda: hashlib.pbkdf2_hmac("sha256", b"", b"", 100_000))


def collects() -> None:
    repeat(gc.collect)


def bystander() -> None:
    time.sleep(SECONDS)


def opens_file() -> None:
    os.read(os.open(sys.argv[1], os.O_RDONLY), 1)


def writes_late() -> None:
    pipe = os.open(sys.argv[1], os.O_WRONLY)
    time.sleep(SECONDS)
    os.close(pipe)


def shares_core() -> None:
    repeat(lambda: None)


def main() -> None:
    sys.setswitchinterval(0.05)
    beside(wants_gil, sleeps, waits_for_queue, waits_for_socket, hog)
    without_gil()
    litter = [[each] for each in range(300_000)]
    beside(collects, bystander)
    del litter
    os.mkfifo(sys.argv[1])
    beside(opens_file, writes_late)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    rivals = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(3)]
    shares_core()
    for rival in rivals:
        rival.kill()


main()
