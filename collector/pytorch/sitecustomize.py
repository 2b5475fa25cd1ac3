"""Every Python under `stepscope record` runs this as it starts, so any Python 3 must parse it."""

import os
import sys


def _start_stepscope() -> None:
    if sys.hexversion >= 0x030900F0:
        import stepscope  # noqa: F401


def _run_the_one_that_this_hides() -> None:
    import importlib.machinery
    import importlib.util

    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib would slow every start)
    spec = importlib.machinery.PathFinder.find_spec(__name__, [p for p in sys.path if p != here])
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


try:
    _start_stepscope()
finally:
    _run_the_one_that_this_hides()
