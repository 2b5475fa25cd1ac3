"""The parts of a report, and the rows of a query."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any


class _Object(dict[str, Any]):
    """An object of the JSON report, whose fields are also attributes."""

    # A type checker would otherwise accept any name.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name not in self:
                raise AttributeError(f"a {type(self).__name__} has no field {name!r}")
            return self[name]

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self]


class Finding(_Object):
    """One fault on one rank, with its fix and what that would save."""

    rule: str
    rank: int
    title: str
    summary: str
    location: str | None
    places: list[dict[str, Any]]
    fix: str
    assumption: str | None
    observed_ns: int | None
    saving_ns_per_step: int | None
    saving_alone_ns_per_step: int | None
    saving_ns: int | None
    saving_range: dict[str, float] | None
    saving_bytes: int | None
    evidence: dict[str, Any]


class Stage(_Object):
    """One fix, or several that pay only together, and the step that is left after it."""

    rules: list[str]
    saving_ns_per_step: int
    step_ns: int


class Plan(_Object):
    """The step now, and the fixes in the order in which they save most."""

    has_steps: bool
    step_ns: int
    saving_ns_per_step: int
    stages: list[Stage]

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields, stages=[Stage(each) for each in fields["stages"]])


class Overhead(_Object):
    """What recording cost one rank."""

    share: float
    detail_ns_per_step: int
    measured: bool
    share_in_step_times: float


class Rows(list[dict[str, Any]]):
    """A query's result: a dictionary for each row. A repeated column name gains a `_`."""

    def __init__(self, columns: list[str], rows: Iterable[list[Any]]) -> None:
        super().__init__(dict(zip(columns, row)) for row in rows)
        self.columns = columns

    def to_pandas(self) -> Any:
        """Return a DataFrame. Unlike pandas.DataFrame(rows), it has its columns even without rows,
        and its integers stay exact beside a NULL.
        """
        import pandas  # type: ignore[import-not-found, import-untyped, unused-ignore]

        def column(name: str) -> Any:
            values = [row[name] for row in self]
            kinds = set(map(type, values))
            return pandas.Series(values, dtype="Int64" if kinds == {int, type(None)} else None)

        return pandas.DataFrame({name: column(name) for name in self.columns})
