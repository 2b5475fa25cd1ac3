"""Where the program and the libraries are that belong to this copy of the package."""

# Every Python of a recorded job imports this, and pathlib would slow each start.
import os

# A build or an archive has the package in lib/stepscope/python.
_PREFIX = os.path.normpath(f"{__file__}/../../../../..")

PROGRAM = f"{_PREFIX}/bin/stepscope"
PROBE = f"{_PREFIX}/lib/libstepscope_probe.so"
BRIDGE_SOURCES = f"{_PREFIX}/lib/stepscope/bridge"
SHIPPED_BRIDGES = f"{_PREFIX}/lib/stepscope/bridges"
