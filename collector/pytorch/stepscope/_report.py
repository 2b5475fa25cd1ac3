"""A trace's report as a Python object. The `stepscope` program does all of the reading."""

from __future__ import annotations

import functools
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from stepscope import _report_notebook
from stepscope._report_data import Finding, Overhead, Plan, Rows
from stepscope._report_inputs import Inputs, ReportError, run_program

__all__ = ["Finding", "Overhead", "Plan", "Report", "ReportError", "Rows", "report"]


def report(
    *inputs: str | os.PathLike[str],
    steps: str | int | range | tuple[int, int] | None = None,
    rank: int | None = None,
    step_range: str | None = None,
    what_if: str | Iterable[str] = (),
    explain_step: int | None = None,
    thresholds: Mapping[str, float] | None = None,
    all_detail: bool = False,
) -> Report:
    """Analyse the files or folders of one job, as `stepscope report` does with the same options.

    `steps` is "10:20", (10, 20) or range(10, 21) for the steps 10 to 20, or one step's number.
    Raises ReportError if the inputs cannot be read or an option does not fit them.
    """
    if not inputs:
        raise TypeError("report() needs a trace, or a folder of them")
    single = {"steps": _spell_steps(steps), "rank": rank, "explain-step": explain_step}
    options = [f"--{name}={value}" for name, value in single.items() if value is not None]
    options += [
        f"--what-if={each}" for each in ([what_if] if isinstance(what_if, str) else what_if)
    ]
    options += [f"--threshold={name}={value}" for name, value in (thresholds or {}).items()]
    options += ["--all-detail"] if all_detail else []
    return Report(Inputs(inputs), options, step_range)


class Report:
    """What `stepscope.report` returns. It prints as the text report, and a notebook shows its page.

    All but `sql` is held in memory, and stays the same whatever becomes of the files.
    """

    def __init__(self, inputs: Inputs, options: list[str], step_range: str | None) -> None:
        self._inputs = inputs
        self._step_options = [] if step_range is None else [f"--step-range={step_range}"]
        self._command = ["report", *options, *self._step_options]
        with tempfile.TemporaryDirectory() as folder:
            files = {layout: Path(folder, layout) for layout in ("json", "html", "markdown")}
            outputs = [f"--{layout}={file}" for layout, file in files.items()]
            self.text: str = run_program([*self._command, *outputs], inputs.paths)
            self._json_text, html, markdown = (file.read_text("utf-8") for file in files.values())
        self.html: str = html
        self.markdown: str = markdown
        brief = json.loads(_without_steps(self._json_text))
        self.findings: list[Finding] = [Finding(each) for each in brief["findings"]]
        self.plan: Plan = Plan(brief["plan"])
        known = [Overhead(rank["overhead"]) for rank in brief["ranks"] if rank["overhead"]]
        self.overhead: Overhead | None = max(known, key=lambda each: each.share, default=None)

    @functools.cached_property
    def json(self) -> dict[str, Any]:
        """The whole JSON report."""
        document: dict[str, Any] = json.loads(self._json_text)
        return document

    def sql(self, query: str) -> Rows:
        """Query the traces, as `stepscope sql` does. It sees all of their steps and ranks.

        Raises ReportError for a bad query, and if the files no longer hold what was reported on.
        """
        paths = self._inputs.locate(self._is_report_of)
        command = ["sql", "--format=arrays", *self._step_options]
        columns, *rows = json.loads(run_program(command, [*paths, query], tells_notes=False))
        return Rows(columns, rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report in the layout that the name ends in: .html, .json or .md."""
        target = Path(path)
        layouts = {".html": self.html, ".json": self._json_text, ".md": self.markdown}
        content = layouts.get(target.suffix.lower())
        if content is None:
            raise ValueError(f"{target}: the name must end in .html, .json or .md")
        if target.suffix.lower() == ".json" and self._inputs.include(target):
            with target.open("rb") as file:
                if b'"schema"' not in file.read(16):
                    raise ReportError(f"{target}: this is an input, and inputs are never modified")
        target.write_text(content, "utf-8")

    def _is_report_of(self, paths: list[str]) -> bool:
        now = json.loads(run_program([*self._command, "--json=-"], paths, tells_notes=False))
        then = json.loads(self._json_text)  # The user may have changed `json`.
        # The trace of a running job has grown, and is still that job's.
        running = {pid for pid, state in _processes(then).items() if state == "recording"}
        return bool(running & _processes(now).keys()) or now == then

    def __str__(self) -> str:
        return self.text.rstrip("\n")

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return _report_notebook.embed(self.html, self.text)


def _without_steps(text: str) -> str:
    """Empty each rank's list of steps, which may take longer to parse than the report took."""
    kept = []
    start = 0
    # No string holds a line break, so these are found only as that key and its list's end.
    while (key := text.find('\n   "steps": [', start)) >= 0:
        kept.append(text[start : text.index("[", key) + 1])
        start = text.index("\n   ]", key)
    return "".join([*kept, text[start:]])


def _spell_steps(steps: str | int | range | tuple[int, int] | None) -> str | int | None:
    if isinstance(steps, range):
        if steps.step != 1 or not steps:
            raise ValueError(f"steps: {steps} must hold one or more steps that follow each other")
        steps = (steps[0], steps[-1])
    return ":".join(map(str, steps)) if isinstance(steps, (tuple, list)) else steps


def _processes(document: dict[str, Any]) -> dict[int, str]:
    return {each["pid"]: each["state"] for rank in document["ranks"] for each in rank["processes"]}
