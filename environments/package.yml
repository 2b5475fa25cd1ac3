# What `./dev package` and `./dev install` need, besides environment.yml.
name: stepscope-package
channels:
  - conda-forge
  - nodefaults
dependencies:
  - patchelf=0.17.2
