# One of the Pythons whose stacks the tests read.
name: stepscope-python3.12
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12.15
