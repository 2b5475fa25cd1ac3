# The shells in which the tests try the completions.
name: stepscope-shells
channels:
  - conda-forge
  - nodefaults
dependencies:
  - fish=4
  - zsh=5.9
