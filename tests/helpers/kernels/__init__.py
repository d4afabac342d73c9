"""Kernels that are written by hand. The generated ones are in `bench.campaign.kernels`."""
