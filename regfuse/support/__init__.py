"""Plumbing that knows nothing of kernels: errors, limits, files, the cache and worker processes."""
