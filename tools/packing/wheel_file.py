"""Writes a folder as a wheel, with the metadata that a pyproject.toml gives."""

import base64
import csv
import hashlib
import io
import os
import stat
import tomllib
import zipfile
from pathlib import Path

from .commands import ROOT

TAG = "py3-none-manylinux_2_28_x86_64"


class Wheel:
    """Fill `top`, `scripts` and `licences`, then call write()."""

    def __init__(self, pyproject: Path, version: str, top: Path) -> None:
        self._project = tomllib.loads(pyproject.read_text())["project"]
        self._version = version
        self._stem = f"{self._project['name'].replace('-', '_')}-{version}"
        self._about = top / f"{self._stem}.dist-info"
        self.top = top
        self.scripts = top / f"{self._stem}.data/scripts"
        self.licences = self._about / "licenses"

    def _metadata(self, more_fields: list[str]) -> str:
        project = self._project
        fields = [
            "Metadata-Version: 2.4",
            f"Name: {project['name']}",
            f"Version: {self._version}",
            f"Summary: {project['description']}",
            f"Requires-Python: {project['requires-python']}",
            "Description-Content-Type: text/markdown",
            *(f"Classifier: {classifier}" for classifier in project["classifiers"]),
            *(f"License-File: {name}" for name in _files_in(self.licences)),
            *more_fields,
        ]
        return "\n".join([*fields, "", (ROOT / project["readme"]).read_text()])

    def write(self, more_fields: list[str]) -> Path:
        """Return the wheel, which lies beside `top`. The same files always give the same bytes."""
        (self._about / "METADATA").write_text(self._metadata(more_fields))
        (self._about / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: stepscope\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        )
        path = self.top.with_name(f"{self._stem}-{TAG}.whl")
        record_name = f"{self._about.name}/RECORD"
        rows = csv.writer(record := io.StringIO(), lineterminator="\n")
        # The format asks for the metadata at the end.
        names = sorted(_files_in(self.top), key=lambda name: name.startswith(self._about.name))
        with zipfile.ZipFile(path, "w") as archive:
            for name in names:
                content = (self.top / name).read_bytes()
                _add(archive, name, content, is_program=os.access(self.top / name, os.X_OK))
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
                rows.writerow([name, f"sha256={digest.decode()}", len(content)])
            rows.writerow([record_name, "", ""])
            _add(archive, record_name, record.getvalue().encode(), is_program=False)
        return path


def _files_in(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def _add(archive: zipfile.ZipFile, name: str, content: bytes, *, is_program: bool) -> None:
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (stat.S_IFREG | (0o755 if is_program else 0o644)) << 16
    archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
