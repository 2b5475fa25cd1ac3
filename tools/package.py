"""Makes a relocatable archive or the wheels of a build, or installs it. ./dev runs it."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from packing import wheels
from packing.commands import PackingError, run
from packing.tree import assemble


def write_archive(top: Path, folder: Path) -> Path:
    partial = top.with_name(f"{top.name}.tar.gz")
    order = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner"]
    # Gzip, because a bare container has no xz.
    run("tar", "--create", "--gzip", *order, "--file", partial, "--directory", top.parent, top.name)
    return partial.replace(folder / partial.name)


def install(top: Path, prefix: Path) -> Path:
    prefix.mkdir(parents=True, exist_ok=True)
    # These are ours alone, and a file left from another version would still be loaded or compiled.
    for folder in ["include/stepscope", "lib/stepscope", "share/doc/stepscope"]:
        if (prefix / folder).exists():
            shutil.rmtree(prefix / folder)
    for file in sorted(top.rglob("*")):
        target = prefix / file.relative_to(top)
        if file.is_dir():
            target.mkdir(exist_ok=True)
        else:
            # Writing into a file would crash the jobs that have it loaded.
            shutil.copy2(file, partial := target.with_name(f"{target.name}.partial"))
            partial.replace(target)
    return prefix


def make(options: argparse.Namespace, build: Path, top: Path) -> Path:
    """Put the files together in `top`, and return the path of what was asked for."""
    if options.wheel_in:
        wheel = wheels.make_main(build, options.bridges, options.viewer_url, top)
        return wheel.replace(options.wheel_in.resolve() / wheel.name)
    if options.viewer_wheel_in:
        wheel = wheels.make_viewer(build, top)
        return wheel.replace(options.viewer_wheel_in.resolve() / wheel.name)
    assemble(build, options.bridges, top)
    if options.prefix:
        return install(top, options.prefix.resolve())
    return write_archive(top, options.archive_in.resolve())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--archive-in", type=Path, metavar="FOLDER")
    where.add_argument("--prefix", type=Path)
    where.add_argument("--wheel-in", type=Path, metavar="FOLDER")
    where.add_argument("--viewer-wheel-in", type=Path, metavar="FOLDER")
    parser.add_argument("--bridges", type=Path, metavar="FOLDER", help="from tools/bridges.py")
    parser.add_argument("--viewer-url", help="where the wheel's extra is to find the viewer")
    options = parser.parse_args()
    build = options.build.resolve()
    folder = options.archive_in or options.wheel_in or options.viewer_wheel_in
    try:
        with tempfile.TemporaryDirectory(dir=folder or build) as scratch:
            top = Path(scratch, (build / "packing/name.txt").read_text()).resolve()
            print(make(options, build, top))
    except (OSError, PackingError) as error:
        print(f"package: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
