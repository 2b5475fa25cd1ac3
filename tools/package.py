"""Makes a relocatable archive of a build, or installs the same files. ./dev runs it."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--archive-in", type=Path, metavar="FOLDER")
    where.add_argument("--prefix", type=Path)
    options = parser.parse_args()
    build = options.build.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=options.archive_in or build) as scratch:
            top = Path(scratch, (build / "packing/name.txt").read_text()).resolve()
            assemble(build, top)
            if options.prefix:
                print(install(top, options.prefix.resolve()))
            else:
                print(write_archive(top, options.archive_in.resolve()))
    except (OSError, PackingError) as error:
        print(f"package: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
