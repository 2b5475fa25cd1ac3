from pathlib import Path

import pytest

SEEDS = Path(__file__).parent / "seeds"
# The made-up memory of a Python is no file that a command takes.
FILES = sorted(seed for seed in SEEDS.glob("*/*") if seed.parent.name != "python_memory")


@pytest.mark.parametrize("seed", FILES, ids=lambda seed: seed.name)
def test_a_seed_is_a_file_that_can_be_read(report, seed):
    assert report(seed)["ranks"]
