"""The HTML page of `--html`, and its figures."""
