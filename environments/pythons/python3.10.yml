# One of the Pythons whose stacks the tests read.
name: stepscope-python3.10
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10.22
