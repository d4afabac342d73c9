"""`python -m regfuse`."""

from regfuse.cli.main import main

main()
