# The PyTorch that the engine is compared with, for results and for speed.
name: stepscope-pytorch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13.0
  - numpy=2.5.4
  - safetensors=0.8.0
