# One of the Pythons whose stacks the tests read.
name: stepscope-python3.13t
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13.9=*_cp313t
