"""Where the sources and the pinned packages are, and how to run a tool."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = Path(sys.prefix)


class PackingError(Exception):
    """The package cannot be made."""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise PackingError(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")
    return done.stdout
