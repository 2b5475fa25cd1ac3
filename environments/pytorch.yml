# The PyTorch that the tests record, and that the engine is compared with for results and speed.
name: stepscope-pytorch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13.0
  - lightning=2.6.5
  - numpy=2.5.4
  - safetensors=0.8.0
