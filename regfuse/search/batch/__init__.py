"""Many files at once: finding them, naming their outputs, and running them in parallel."""
