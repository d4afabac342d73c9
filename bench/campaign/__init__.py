"""Generated kernels through every pass and both formats, with every byte compared."""
