# One of the Pythons whose stacks the tests read.
name: stepscope-python3.14t
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14.7=*_cp314t
