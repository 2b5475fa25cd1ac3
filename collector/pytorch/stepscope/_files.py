"""Where the program and the libraries are that belong to this copy of the package."""

# Every Python of a recorded job imports this, and pathlib would slow each start.
# ruff: noqa: PTH100, PTH112, PTH120
import os

# The files have the same places below a prefix everywhere. The wheel has that prefix inside the
# package. A build or an archive has the package inside the prefix, in lib/stepscope/python.
_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_PREFIX = f"{_PACKAGE}/_native"
if not os.path.isdir(_PREFIX):
    _PREFIX = os.path.normpath(f"{_PACKAGE}/../../../..")

PROGRAM = f"{_PREFIX}/bin/stepscope"
PROBE = f"{_PREFIX}/lib/libstepscope_probe.so"  # The plug-ins lie beside it.
BRIDGE_SOURCES = f"{_PREFIX}/lib/stepscope/bridge"
SHIPPED_BRIDGES = f"{_PREFIX}/lib/stepscope/bridges"
# On another Python's PYTHONPATH, this gives it our package and our sitecustomize, and nothing else.
PYTHON_PATH = f"{_PREFIX}/lib/stepscope/python"
