"""in_turns.py STEPS PROGRAM ... runs a PyTorch program, so many steps for each line of input.

After each turn it prints the seconds that the turn took. It ends with its input.
"""

import itertools
import runpy
import sys
import time
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook


class Turns:
    def __init__(self, steps: int) -> None:
        self._places = itertools.cycle(range(steps))
        self._start = time.perf_counter()

    def __call__(self, *_: object) -> None:
        if next(self._places) != 0:
            return
        print(time.perf_counter() - self._start, flush=True)
        if not sys.stdin.readline():
            sys.exit()
        self._start = time.perf_counter()


if __name__ == "__main__":
    register_optimizer_step_post_hook(Turns(int(sys.argv[1])))
    del sys.argv[:2]
    sys.path[0] = str(Path(sys.argv[0]).parent)
    runpy.run_path(sys.argv[0], run_name="__main__")
