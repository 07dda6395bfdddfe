# For Linux and WSL2, with or without a GPU: `conda env create -f environment.yml`, from this folder.
name: gpt2course
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - jupyter-book>=1.0.4,<2
  - jupyterlab>=4.2
  - notebook  # nbgrader needs it, and from pip it would replace conda's jupyterlab
  - ipywidgets>=8.1
  - numpy>=2.0
  - numba>=0.61
  - scipy>=1.13
  - matplotlib>=3.9
  # PyTorch is only the oracle that the checks compare with, so its CPU build is enough.
  - pytorch-cpu=2.13.0
  - cupy>=14
  - libcublas
  - cudnn>=9,<10
  - nccl
  # CuPy loads the NVRTC that pip adds, which is this version. For a CUDA 12 driver, use `make`.
  - cuda-version=13.0
  - bubblewrap>=0.8  # the grader's sandbox
  - pip
  - pip:
      # The course depends on pip's MPI, whose files would overwrite those of conda's.
      - mpi4py==4.1.2
      - mpich==5.0.2
      - jupyterlab-slideshow==0.3.4
      - nbgrader==0.9.6
      - nvidia-cudnn-frontend==1.18.0
      - nvmath-python==1.1.0
      - -e .[book]
