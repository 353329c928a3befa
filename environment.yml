# The same install as `make book`, in a conda environment. Run from the top of the clone:
#   conda env create -f environment.yml && conda activate recipeplan
#   make book VENV=$CONDA_PREFIX
name: recipeplan
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - make
  - pip:
      - --constraint constraints.txt
      - --editable .[book,dev]
