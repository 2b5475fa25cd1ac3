"""Starts two ranks, and never loads the probe itself."""

import os
import subprocess
import sys

ranks = [
    subprocess.Popen(
        [sys.executable, *sys.argv[1:]], env={**os.environ, "RANK": str(rank), "WORLD_SIZE": "2"}
    )
    for rank in range(2)
]
for each in ranks:
    each.wait()
