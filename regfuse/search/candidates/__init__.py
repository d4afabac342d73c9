"""Candidates: the pipelines to try, the pass manager that runs them, and the builder that compiles them."""
