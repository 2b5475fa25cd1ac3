# The PyTorch of pytorch.yml, with what the tests need to run a notebook and to export to ONNX.
name: stepscope-notebook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu=2.13.0
  - numpy=2.5.4
  - ipykernel=7.4.0
  - nbclient=0.11.0
  - nbconvert-core=7.17.2
  - pandas=3.0.6
  - pip
  # conda-forge builds ONNX against another protobuf than this PyTorch.
  - pip:
      - onnx==1.24.0
      - onnxscript==0.7.2
