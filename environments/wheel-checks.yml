# The tools with which the tests check the wheels.
name: stepscope-wheel-checks
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - auditwheel=6.6.0
  - twine=6.2.0
