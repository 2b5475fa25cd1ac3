from pathlib import Path

import pytest

SEEDS = Path(__file__).parent / "seeds"


@pytest.mark.parametrize("seed", sorted(SEEDS.glob("*/*")), ids=lambda seed: seed.name)
def test_a_seed_is_a_file_that_can_be_read(report, seed):
    assert report(seed)["ranks"]
