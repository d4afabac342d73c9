import io

from rich.console import Console


def lines_of(printer, *arguments, **options):
    console = Console(file=io.StringIO(), highlight=False)
    printer(console, *arguments, **options)
    return console.file.getvalue().splitlines()
