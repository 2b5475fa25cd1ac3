# One of the Pythons whose stacks the tests read.
name: stepscope-python3.15
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15.1=*_cp315
