# One of the Pythons whose stacks the tests read.
name: stepscope-python3.11
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11.17
