# One of the Pythons whose stacks the tests read.
name: stepscope-python3.9
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.9.23=*_cpython
