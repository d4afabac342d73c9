"""The command line: arguments in, report out. It calls the library's API, and nothing below that."""
