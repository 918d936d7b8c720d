"""Kernel values on a GPU. Importing any module here imports PyTorch and Triton."""
