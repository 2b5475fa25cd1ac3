"""What is done now and then as steps end. probe/python/loop.h decides when."""

from __future__ import annotations

from collections.abc import Callable

from stepscope import _probe, _undo
from stepscope._pytorch import hooks

PART = hooks.Part("the loop's lines")
_CHECKUPS = hooks.Part("changes of settings and groups")

# They run at the first step, and then ever more seldom.
checkups: list[Callable[[], object]] = []


def _check_up() -> None:
    for checkup in checkups:
        checkup()


def install() -> None:
    PART.answer("describe_loop", _probe.describe_loop)
    PART.answer("site_here", _probe.site_at_users_line)
    _CHECKUPS.answer("check_up", _check_up)
    _undo.later(checkups.clear)
