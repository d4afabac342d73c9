"""The file formats, each read into `ssa` and written back."""
