"""Takes the files of an `optimize` or `tune` command through the verb, and prints what came of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from regfuse.cli.streams import Given, print_module, settings_path, stream_name
from regfuse.cli.terminal import Terminal
from regfuse.jobs import optimize_source, tune_source
from regfuse.report.terminal import print_changes, print_file, print_totals
from regfuse.search.batch.optimize import find_inputs, optimize_all
from regfuse.search.batch.output_paths import destinations, is_folder
from regfuse.search.batch.runner import BatchRunner
from regfuse.search.inputs import path_of
from regfuse.search.options import Options
from regfuse.search.report import FileReport, Report
from regfuse.search.results import Optimized
from regfuse.search.tuning_file import read_tuning
from regfuse.support.errors import InputError, as_user_error
from regfuse.support.workers import Workers


def optimize_files(
    session: Terminal,
    sources: Sequence[Given],
    output: str | None,
    options: Options,
    tuning: Path | None,
    jobs: int | None,
    quiet: bool,
) -> Report:
    BatchRunner(jobs=jobs)  # checks the number before any folder is made
    tuning = tuning and settings_path(tuning, sources)
    first = sources[0]
    if sources[1:] or ((path := path_of(first)) and path.is_dir()):
        return _optimize_many(session, sources, output, options, tuning, jobs, quiet)
    name, destination = _name_of(first), _destination(session, first, output, quiet)
    try:  # in this process, which saves starting another, and lets the spinner name each step
        with Workers() as workers:
            with session.progress(name) as progress:
                optimized, file = optimize_source(
                    workers, first, destination, options, None, progress, tuning
                )
            file = _delivered(workers, optimized, replace(file, input=name))
    except BrokenPipeError:
        raise
    except Exception as error:
        file = FileReport.of_failure(name, as_user_error(error))
    if file.error:
        session.complain(file.error, file.exit_status)
    elif not quiet:
        print_file(session.output, file)
    return Report((file,))


def tune_file(
    session: Terminal,
    source: Given,
    launch: Path,
    output: str | None,
    save: Path | None,
    options: Options,
    quiet: bool,
) -> Report:
    if (path := path_of(source)) and path.is_dir():
        raise InputError("this is a folder", "Name the file to tune.", str(path))
    if save == Path("-"):
        raise InputError("the tuning can't go to standard output", "Give --save a file.")
    launch, name = settings_path(launch, [source]), _name_of(source)
    destination = _destination(session, source, output, quiet)
    if not save and (namesake := path or destination):
        save = (destination or namesake).parent / f"{namesake.stem}.tuning.json"
    with Workers() as workers:
        with session.progress(name) as progress:
            optimized, file = tune_source(workers, source, launch, destination, save, options, None, progress)
        file = _delivered(workers, optimized, replace(file, input=name))
    if not quiet:
        print_file(session.output, file)
    return Report((file,))


def _optimize_many(
    session: Terminal,
    sources: Sequence[Given],
    output: str | None,
    options: Options,
    tuning: Path | None,
    jobs: int | None,
    quiet: bool,
) -> Report:
    if output == "-":
        raise InputError("several inputs can't be written to standard output", "Give -o a folder.")
    if name := next(filter(None, map(stream_name, sources)), None):
        raise InputError("a pipe can't be one of several inputs", "Optimize it by itself.", name)
    inputs = find_inputs(sources)
    choice = read_tuning(tuning) if tuning else None
    paths = destinations(inputs, output)
    has_folder = any(found.folder for found in inputs)
    with session.file_progress() as progress:
        report = optimize_all(BatchRunner(jobs=jobs, progress=progress), inputs, paths, options, choice)
    if has_folder and not quiet:
        print_changes(session.output, report)
    for file in report.files:
        if file.error:
            session.complain(file.error, file.exit_status)
        elif not (has_folder or quiet):
            print_file(session.output, file)
    if not quiet:
        print_totals(session.output, report)
    return report


def _name_of(source: Given) -> str:
    return stream_name(source) or str(path_of(source))


def _destination(session: Terminal, source: Given, output: str | None, as_json: bool) -> Path | None:
    """None for standard output. What people read then moves to standard error."""
    name = stream_name(source)
    if output == "-" or (name and output is None):
        if as_json:
            raise InputError("the module and --json would both go to standard output", "Give -o a file.")
        session.output = Console(stderr=True, highlight=False)
        return None
    if not (name and output):
        return destinations(find_inputs([source]), output)[0]
    if is_folder(output):
        raise InputError("a pipe has no name to keep in a folder", "Give -o a file.", output)
    return Path(output)


def _delivered(workers: Workers, optimized: Optimized, file: FileReport) -> FileReport:
    if file.output:
        return file
    print_module(workers, optimized)
    return replace(file, output="<stdout>")
