# NVIDIA's Python package, for the test that records a script's NVTX ranges.
name: stepscope-nvtx
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - nvtx=0.2.15
