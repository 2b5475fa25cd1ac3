"""Builds the bridges to PyTorch that the wheel ships. Run it with `./dev run python`."""

import argparse
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The package says how a bridge is compiled and named.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "collector/pytorch"))

from bridging import building, releases


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", type=Path, required=True, metavar="FILE")
    parser.add_argument("--sources", type=Path, required=True, help="lib/stepscope/bridge")
    parser.add_argument("--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--only", metavar="2.13,2.16", help="minor releases (default: all)")
    options = parser.parse_args()
    sources = options.sources.resolve()
    try:
        chosen = releases.select(options.only)
        if not (sources / "stepscope/probe.h").is_file():
            raise releases.BridgeError(f"{sources} is not the lib/stepscope/bridge of a build")
        options.output.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            built = pool.map(lambda release: building.build(release, sources), chosen)
            for release, library in zip(chosen, built, strict=True):
                building.check_probe(library, options.probe)
                print(shutil.copy(library, options.output / release.file_name))
        # PyTorch's headers put code into a bridge.
        licence = next(releases.fetch_torch(chosen[-1]).parent.glob("*.dist-info/**/LICENSE"))
        shutil.copy(licence, options.output / "LICENSE.pytorch")
    except (OSError, releases.BridgeError) as error:
        print(f"bridges: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
