# One of the Pythons whose stacks the tests read.
name: stepscope-python3.13
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13.16=*_cp313
