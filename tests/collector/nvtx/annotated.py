"""A script that uses NVIDIA's nvtx package and has never heard of stepscope."""

import nvtx


@nvtx.annotate()
def forward():
    nvtx.mark("halfway")


whole = nvtx.start_range("training")
for step in range(3):
    with nvtx.annotate(f"step {step}"):
        nvtx.push_range("load", domain="data")
        nvtx.pop_range(domain="data")
        forward()
nvtx.end_range(whole)
