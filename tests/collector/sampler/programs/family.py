"""Starts Pythons in every way, and then goes on as another Python and as another program."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
import time


def in_child() -> None:
    time.sleep(0.4)


def after_exec() -> None:
    time.sleep(0.4)


def main() -> None:
    methods = ["fork", "spawn", "forkserver"]
    children = [multiprocessing.get_context(each).Process(target=in_child) for each in methods]  # type: ignore[attr-defined]
    for child in children:
        child.start()
    helper = subprocess.Popen(["sh", "-c", 'exec "$@"', "sh", sys.executable, __file__, "child"])
    for _ in range(200):
        thread = threading.Thread(target=time.sleep, args=[0.001])
        thread.start()
        thread.join()
    for child in children:
        child.join()
    helper.wait()
    pids = [helper.pid, *(child.pid for child in children)]
    print(json.dumps({"own": os.getpid(), "children": pids}), flush=True)
    os.execv(sys.executable, [sys.executable, __file__, "exec"])


if __name__ == "__main__":
    if "child" in sys.argv:
        in_child()
    elif "exec" in sys.argv:
        after_exec()
        os.execvp("sleep", ["sleep", "0.2"])
    else:
        main()
