"""Imports the installed package by its place, into a Python that `stepscope record` has started.

In the wheel this is stepscope/_native/lib/stepscope/python/stepscope/__init__.py. The job gets that
python/ on its path and not all of site-packages, whose other packages may be for another Python.
"""

import importlib.machinery
import importlib.util
import os
import sys

_packages = os.path.normpath(f"{__file__}/../../../../../../..")
_spec = importlib.machinery.PathFinder.find_spec("stepscope", [_packages])
if _spec is None or _spec.loader is None:
    raise ImportError(f"stepscope is no longer installed in {_packages}")
sys.modules["stepscope"] = _package = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_package)
