# fairseq imports on no Python after 3.10. conda picks torch's CUDA build where it sees a GPU; on a
# login node without one, set CONDA_OVERRIDE_CUDA to the version of the compute nodes.
channels: [conda-forge]
dependencies:
  - python=3.10
  - fairseq=0.12.3
  - pytorch=2.10
