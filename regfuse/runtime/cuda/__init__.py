"""Runs and times cubins on an NVIDIA GPU, through cuda-python."""
