"""The Triton that comes with each CUDA wheel. Nothing is launched, so no GPU is simulated."""

import os
from pathlib import Path

PROGRAM = Path(__file__).parent / "programs" / "triton_kernel.py"


def test_compiles_and_autotuning_count_in_their_steps(python, stepscope, sql, bin_dir, tmp_path):
    trace = tmp_path / "run.sqlite"
    caches = {
        "STEPSCOPE_CACHE_DIR": str(bin_dir.parent / "test-cache"),
        "TRITON_CACHE_DIR": str(tmp_path),
    }
    stepscope("record", "--no-gpu", "-o", trace, "--", python, PROGRAM, env=os.environ | caches)
    spans = sql(
        trace, "SELECT step, name, file FROM spans WHERE role = 'compile' ORDER BY start_ns"
    )
    assert [tuple(span.values()) for span in spans] == [
        (1, "Triton compile", str(PROGRAM)),
        (2, "Triton autotuning", str(PROGRAM)),
        (2, "Triton autotuning", str(PROGRAM)),
    ]
    assert not sql(trace, "SELECT * FROM health WHERE message LIKE 'stopped recording%'")
    steps = sql(trace, "SELECT number FROM steps WHERE compile_ns > 0")
    assert [step["number"] for step in steps] == [1, 2]
