"""What benchmarks share: running programs, interleaving two sides, and stating a result.

A result has a limit, `at_most`, that the product keeps today with room for noise, so that a value
above it is a regression. It may also have a lower `goal`, which is shown when it is missed but
fails nothing.
"""

import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

PROGRAMS = Path(__file__).with_name("programs")


class BenchmarkError(Exception):
    """A benchmark could not be measured."""


@dataclass(frozen=True)
class Context:
    bin: Path  # The built programs.
    scratch: Path  # An empty folder, removed afterwards.

    def record_into(self, trace: Path) -> list[object]:
        """The start of a command that replaces the trace, and spends no time on a verdict."""
        return [self.bin / "stepscope", "record", "--quiet", "--force", "-o", trace]


def _bounds(at_most: float, goal: float | None, unit: str = "") -> str:
    return f"({'' if goal is None else f'goal {goal:g}{unit}, '}limit {at_most:g}{unit})"


@dataclass(frozen=True)
class Ratio:
    """Our measurements beside a peer's, in pairs that were taken at nearly the same time."""

    what: str
    pairs: Sequence[tuple[float, float]]
    unit: str
    at_most: float
    goal: float | None = None

    @property
    def value(self) -> float:
        # Noise that lasts longer than a pair cancels in its ratio; the median drops the rest.
        return statistics.median(ours / peer for ours, peer in self.pairs)

    def _confidence(self) -> str:
        """Describe the range that holds the true median, whatever the noise, 19 times in 20."""
        ratios = sorted(ours / peer for ours, peer in self.pairs)
        outside = math.floor((len(ratios) - 1.96 * math.sqrt(len(ratios))) / 2)
        if outside < 1:
            return ""
        return f" [{ratios[outside - 1]:.3f} to {ratios[-outside]:.3f}]"

    def __str__(self) -> str:
        ours, peer = (statistics.median(side) for side in zip(*self.pairs, strict=True))
        return (
            f"{self.what}: {ours:.4g} beside {peer:.4g} {self.unit}, "
            f"{self.value:.3f}x{self._confidence()} {_bounds(self.at_most, self.goal, 'x')}"
        )


@dataclass(frozen=True)
class Figure:
    """A measurement that needs no peer."""

    what: str
    value: float
    unit: str
    at_most: float
    goal: float | None = None

    def __str__(self) -> str:
        return f"{self.what}: {self.value:.4g} {self.unit} {_bounds(self.at_most, self.goal)}"


Result = Ratio | Figure


def interleave(ours: Callable[[], T], peer: Callable[[], T], rounds: int) -> list[tuple[T, T]]:
    """Return one (ours, peer) pair a round. The sides take turns to go first."""
    pairs = []
    for number in range(rounds):
        if number % 2 == 0:
            pairs.append((ours(), peer()))
        else:
            first = peer()
            pairs.append((ours(), first))
    return pairs


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_bytes: int


def seconds(pairs: Sequence[tuple[Finished, Finished]]) -> list[tuple[float, float]]:
    return [(ours.seconds, peer.seconds) for ours, peer in pairs]


def run(*command: object) -> Finished:
    """Run a program to its end, and return its standard output and what it cost."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise BenchmarkError(f"{' '.join(words)} exited {process.returncode}: {errors.read()}")
        return Finished(output.read(), seconds, usage.ru_maxrss * 1024)
