"""Takes steps, and after the tenth does what each argument names, in turn, ten steps apart."""

import os
import subprocess
import sys
import threading
import time

import stepscope

PAUSE_S = float(os.environ.get("PAUSE_S", "1.5"))


def evaluate():
    time.sleep(PAUSE_S)


def act(kind):
    print(kind, os.getpid(), flush=True)
    if kind == "stall":
        time.sleep(PAUSE_S)
    elif kind == "hang":
        time.sleep(1000)  # hang
    elif kind == "evaluate":
        evaluate()
    elif kind == "prompt":
        input()
    elif kind == "debugger":
        breakpoint()
    elif kind == "helper":
        busy = f"import time\nwhile time.process_time() < {PAUSE_S}: pass"
        subprocess.run([sys.executable, "-c", busy], check=True)
    elif kind == "logging":
        while print("still waiting", file=sys.stderr) is None:
            time.sleep(0.05)
    elif kind == "wait":
        while not os.access("go-on", os.F_OK):
            time.sleep(0.05)


def train(kinds):
    for kind in kinds:
        for _ in range(10):
            time.sleep(0.005)
            stepscope.step()
        act(kind)


def main():
    kinds = sys.argv[1 + int(os.environ.get("RANK", "0"))].split(",")
    if kinds[0] == "thread":
        thread = threading.Thread(target=train, args=(kinds,))
        thread.start()
        thread.join()
    elif kinds[0] == "slow-ends":
        time.sleep(PAUSE_S)
        train(kinds)
        time.sleep(PAUSE_S)
    else:
        train(kinds)


try:
    main()
except KeyboardInterrupt:
    print("interrupted")
