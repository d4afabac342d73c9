"""Where the figures to compare come from: binaries and logs, sources, and saved reports."""
