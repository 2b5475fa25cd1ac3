# The headers with which `./dev wheel` builds the CUPTI plug-in on a machine without a CUDA toolkit.
name: stepscope-cuda-headers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-cupti-dev=13.1.115
  - cuda-cudart-dev=13.1
  - cuda-crt-dev_linux-64=13.1
