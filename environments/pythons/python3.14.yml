# One of the Pythons whose stacks the tests read.
name: stepscope-python3.14
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14.8=*_cp314
