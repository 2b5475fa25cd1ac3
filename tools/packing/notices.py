"""Collects the licences of all that is bundled, or compiled or embedded into our own files."""

import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from .commands import ENVIRONMENT, ROOT, PackingError

Package = dict[str, Any]

# Whatever else environment.yml names gets a notice, so that a new dependency cannot be forgotten.
NOT_SHIPPED = {
    *("ccache", "cmake", "gxx", "ninja", "python", "sysroot_linux-64"),
    *("gtest", "jsonschema", "pytest", "tracy-profiler-client"),
    *("libgl-devel", "openmpi"),
}
PUBLIC_DOMAIN = "blessing"

INTRODUCTION = """\
# Third-party software

stepscope bundles these conda-forge packages, or has parts of them compiled or embedded in it. Each
one's licence is in the folder of its name, but for SQLite, which is in the public domain. The
recipes at <https://github.com/conda-forge> name the sources of each version; those of GCC's
libraries are at <https://gcc.gnu.org/releases.html>. The copies have no debugging symbols, and
ImGui's is not linked to SDL and Vulkan. In the wheels, ICU has no locale data, and libstdc++ has
other names for its file and its symbol versions. The bridges to PyTorch hold code from its
headers, and have its licence beside them.

| Package | Version | Licence |
|---|---|---|
"""


def _texts_of(package: Package) -> list[Path]:
    cache = package.get("extracted_package_dir") or package["link"]["source"]
    texts = [file for file in Path(cache, "info/licenses").rglob("*") if file.is_file()]
    installed = [name for name in package["files"] if name.startswith("share/licenses/")]
    return texts or [ENVIRONMENT / name for name in installed]


def _copy_texts(package: Package, texts: list[Path], folder: Path) -> None:
    if not texts and package["license"] != PUBLIC_DOMAIN:
        raise PackingError(
            f"the licence of {package['name']} is not in conda's package cache; "
            f"remove {ENVIRONMENT}, and ./dev fetches it again"
        )
    for text in texts:
        copy = folder / package["name"] / text.name
        copy.parent.mkdir(exist_ok=True)
        with copy.open("ab") as output, text.open("rb") as source:  # Two may share a name.
            shutil.copyfileobj(source, output)


def add_notices(bundled: set[str], folder: Path, unused: Collection[str] = ()) -> None:
    """`unused` names the packages of environment.yml that only parts which are left out need."""
    records = [json.loads(file.read_text()) for file in ENVIRONMENT.glob("conda-meta/*.json")]
    packages: dict[str, Package] = {record["name"]: record for record in records}
    pinned = set(re.findall(r"^ +- ([\w.-]+)=", (ROOT / "environment.yml").read_text(), re.M))
    files = {f"lib/{(ENVIRONMENT / 'lib' / name).resolve().name}" for name in bundled}
    owners = {name for name, package in packages.items() if files & set(package["files"])}
    # GCC's packages hold only their exception to the GPL.
    gpl = [text for text in _texts_of(packages["ld_impl_linux-64"]) if text.name == "COPYING3"]

    folder.mkdir(parents=True)
    index = INTRODUCTION
    for name in sorted((pinned - NOT_SHIPPED - set(unused)) | owners):
        package = packages[name]
        _copy_texts(package, _texts_of(package), folder)
        if package["license"].startswith("GPL-3"):
            _copy_texts(package, gpl, folder)
        index += f"| {name} | {package['version']} | {package['license']} |\n"
    (folder / "README.md").write_text(index)
