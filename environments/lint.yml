# The tools of `./dev lint`.
name: stepscope-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  # From 22 on, clang-tidy does not analyse system headers, which makes it several times faster.
  - clang-tools=22.1.0
  - clang-format=22.1.0
  - clang-22=22.1.0 # The compiler's own headers, such as stddef.h.
  - python=3.11
  - ruff=0.16.9
  - mypy=2.3.0
  - shellcheck=0.11.0
