"""Turns this process's half of a recording on: from its start, or for one block.

Every Python of a recorded job runs `start_with_process`, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

import stepscope
from stepscope import _announce, _cupti, _failures, _files, _imports, _undo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

FOLDER = "STEPSCOPE_SPOOL_FOLDER"

# A child runs this as it unpickles its first message, before it has its parent's sys.path.
_INVITATION = f"""
import contextlib, os, sys
if os.environ.get({FOLDER!r}) != variables[{FOLDER!r}]:
    with contextlib.suppress(Exception):
        sys.path.append(packages)
        from stepscope import _collecting
        _collecting.start_block(variables)
"""


def start_with_process() -> None:
    _announce.start()
    _install_hooks()


def start_block(variables: dict[str, str]) -> bool:
    """Join the recorder that has given these. Call `end_block` whatever comes of it."""
    from stepscope import _loops, _probe  # Before the variables, on which the probe would act.

    # This process may have inherited a recording that is over.
    _undo.everything()
    _probe.leave()
    for name, value in variables.items():
        _undo.set_variable(name, value)
    _undo.later(_cupti.pause)
    _undo.later(_probe.leave)
    _undo.later(_cupti.flush)
    _loops.begin_block()
    _install_hooks()
    _imports.when_imported("multiprocessing.spawn", lambda: _invite_children(variables))

    # All that takes time is done by now, and so stays out of the trace.
    if not _probe.join(variables[FOLDER], int(variables["STEPSCOPE_SPOOL_BYTES"])):
        return False
    stepscope._IS_RECORDED = True
    _announce.start()
    _cupti.start_if_cuda_has()
    return True


def end_block() -> None:
    stepscope._IS_RECORDED = False
    try:
        _undo.everything()
    finally:
        _cupti.stay_ready_to_hand_over()


def _install_hooks() -> None:
    is_late = "torch" in sys.modules

    def record_pytorch() -> None:
        from stepscope import _pytorch

        _pytorch.start(is_late=is_late)

    _cupti.install()
    _failures.install()
    _imports.when_imported("torch", record_pytorch)


class _Invitation:
    def __init__(self, names: Iterable[str]) -> None:
        self._variables = {name: os.environ[name] for name in names if name in os.environ}

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_INVITATION, {"variables": self._variables, "packages": _files.PYTHON_PATH})


def _invite_children(names: Iterable[str]) -> None:
    """A fork server's children have its variables, and it may be older than this block."""
    spawn = sys.modules["multiprocessing.spawn"]
    prepare = spawn.get_preparation_data

    def stepscope_hook(*arguments: Any, **options: Any) -> Any:
        invitation = {"stepscope": _Invitation(names)} if FOLDER in os.environ else {}
        return {**prepare(*arguments, **options), **invitation}

    _undo.replace(spawn, "get_preparation_data", stepscope_hook)
