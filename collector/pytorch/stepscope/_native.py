"""The probe's built-in functions, for what runs in every step. probe/python/ defines them.

They trust their arguments. Texts are bytes, and times are in the probe's ticks.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any

from stepscope import _files

# Calls a function with a tuple of arguments and a dictionary of options, and records that.
Hook = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class _Callbacks:
    """What the built-in functions leave to Python. Each returns a number or None."""

    def __getattr__(self, _: str) -> Callable[..., None]:
        return lambda *_: None


callbacks: Any = _Callbacks()
# The instance and the name of each optimizer whose updates need no Python, by its id.
plain_sources: dict[int, tuple[int, bytes]] = {}

# The calls are short, so they keep the GIL.
library = ctypes.PyDLL(_files.PROBE)
_functions: dict[str, Any] = {}
library.stepscope_private_start_python.restype = None
library.stepscope_private_start_python(
    ctypes.pythonapi.dlsym, *map(ctypes.py_object, (callbacks, plain_sources, _functions))
)

ticks: Callable[[], int] = _functions["ticks"]
# That of a range with this name and role at the user's line. 0 unless the bridge reads frames.
site_here: Callable[[bytes, int], int] = _functions["site_here"]
begin_span: Callable[[int], int] = _functions["begin_span"]
end_span: Callable[[int, int], None] = _functions["end_span"]  # The site, and when it began.
counter: Callable[[int, float], None] = _functions["counter"]
see_collection: Callable[[str, dict[str, int]], None] = _functions["see_collection"]
predicate_at: Callable[[int], Callable[[], bool]] = _functions["predicate_at"]

start_over: Callable[..., None] = _functions["start_over"]
is_loop_here: Callable[[], bool] = _functions["is_loop_here"]
is_loop_at_work_here: Callable[[], bool] = _functions["is_loop_at_work_here"]
has_loop_begun: Callable[[], bool] = _functions["has_loop_begun"]
has_trained: Callable[[], bool] = _functions["has_trained"]
want_before_step: Callable[[bool], None] = _functions["want_before_step"]
want_after_failure: Callable[[bool], None] = _functions["want_after_failure"]
want_before_backward: Callable[[bool], None] = _functions["want_before_backward"]
step: Callable[[], None] = _functions["step"]
source_step: Callable[[int, bytes], None] = _functions["source_step"]
forget_iterator: Callable[[int], None] = _functions["forget_iterator"]

see_mode: Callable[[object], None] = _functions["see_mode"]
see_grad: Callable[[object], None] = _functions["see_grad"]
see_backward: Callable[[], None] = _functions["see_backward"]
see_save: Callable[[int], None] = _functions["see_save"]
begin_trainers_evaluation: Callable[[bytes], bool] = _functions["begin_trainers_evaluation"]
end_trainers_evaluation: Callable[[], None] = _functions["end_trainers_evaluation"]
finish_evaluation: Callable[[], None] = _functions["finish_evaluation"]

update: Hook = _functions["update"]
scale_update: Hook = _functions["scale_update"]
differentiate: Hook = _functions["differentiate"]
request_batch: Hook = _functions["request_batch"]
fetch_batch: Hook = _functions["fetch_batch"]
sync_buffers: Hook = _functions["sync_buffers"]
make_buckets: Hook = _functions["make_buckets"]
gather_weights: Hook = _functions["gather_weights"]

start_over(threading.main_thread().ident)
os.register_at_fork(after_in_child=start_over)
