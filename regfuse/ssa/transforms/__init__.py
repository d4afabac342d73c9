"""Small transformations that the passes are built from, like LLVM's Transforms/Utils."""
