"""Prints the lines of each function's loop as they are found, and as its comments mark them."""

import contextlib
import inspect
import json
import sched

from stepscope import _loops

found = []


def step():
    found.append(_loops._find_loop())


def with_handlers():
    with contextlib.suppress(KeyError):
        len("before")
    try:
        for epoch in range(2):  # first
            for _ in range(2):
                step()
            if epoch == 5:
                while True:
                    len("for ever")  # last
    except KeyboardInterrupt:
        len("interrupted")
    len("after")


def with_condition():
    count = 0
    while count < 2:  # first
        count += 1
        step()
        if count == 1:
            continue
        len("in it")  # last
    len("after")
    for _ in range(2):
        len("another")


def in_a_library():
    def callback():
        for _ in range(2):
            step()

    trainer = compile("\nfor _ in range(2):\n    callback()", "/site-packages/trainer.py", "exec")
    scheduler = sched.scheduler()
    scheduler.enter(0, 0, exec, (trainer, {"callback": callback}))
    scheduler.run()
    return found[-1], "2 3 /site-packages/trainer.py"


def check(function):
    function()
    lines, start = inspect.getsourcelines(function)
    marks = [at for at, line in enumerate(lines, start) if line.endswith(("# first\n", "# last\n"))]
    return [int(word) for word in found[-1].split()[:2]], marks


print(json.dumps([check(with_handlers), check(with_condition), in_a_library()]))
