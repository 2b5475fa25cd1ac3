# The CUDA 12 headers that the CUPTI plug-in must also build against, and those of NVML.
name: stepscope-cuda12
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-cupti-dev=12.9.79
  - cuda-nvml-dev=12.9.79
  - cuda-cudart-dev=12.9.79
  - cuda-crt-dev_linux-64=12.9.86
