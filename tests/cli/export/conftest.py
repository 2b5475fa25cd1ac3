import pytest


@pytest.fixture(scope="session")
def export(stepscope):
    """Return the text of an export."""
    return lambda name, *arguments: (
        stepscope("export", *arguments, "--format", name, "-o", "-").stdout
    )


@pytest.fixture(scope="session")
def recording(stepscope, bin_dir, tmp_path_factory):
    """A few steps of the engine, with modules and declared memory categories."""
    trace = tmp_path_factory.mktemp("recording") / "vae.sqlite"
    sample = [bin_dir / "samples" / "vae", "--steps", 4, "--batch", 8, "--threads", 1]
    stepscope("record", "-o", trace, "--", *sample, "--device", "cpu")
    return trace
