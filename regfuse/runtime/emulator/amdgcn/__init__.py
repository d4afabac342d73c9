"""Translates AMDGPU's intrinsics into IR for the host."""
