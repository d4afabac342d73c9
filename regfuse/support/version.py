"""The release number, for the build, the reports and `--version`."""

__version__ = "0.1.0"
