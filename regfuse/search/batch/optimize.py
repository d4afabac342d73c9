"""`optimize` over many files. Only the caller's process writes, and reports keep the order of the inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from regfuse.jobs import arch_for, check_form, in_form, optimize_input
from regfuse.search.batch.input_files import SOURCE_SUFFIXES, InputFile, files_of, nothing_in
from regfuse.search.batch.output_paths import is_earlier_output, make_folder
from regfuse.search.batch.runner import BatchRunner, FileTask
from regfuse.search.inputs import Input, Source, path_of
from regfuse.search.options import Options
from regfuse.search.report import FileReport, Report
from regfuse.search.tuning_file import Tuning
from regfuse.support import writing
from regfuse.support.errors import InputError, RegfuseError
from regfuse.support.workers import Workers


def find_inputs(sources: Iterable[Source]) -> list[InputFile]:
    inputs = []
    for source in sources:
        if not (found := [each for each in files_of(source, SOURCE_SUFFIXES) if not is_earlier_output(each)]):
            raise nothing_in(path_of(source), SOURCE_SUFFIXES)
        inputs += found
    if not inputs:
        raise InputError("there is no input", "Name files or folders.")
    return inputs


def optimize_all(
    runner: BatchRunner,
    inputs: Sequence[InputFile],
    destinations: Sequence[Path | None],
    options: Options,
    tuning: Tuning | None = None,
) -> Report:
    reports: dict[int, FileReport] = {}

    def receive(number: int, outcome: tuple[FileReport, bytes] | RegfuseError) -> None:
        name, destination = str(inputs[number].path), destinations[number]
        try:
            if isinstance(outcome, RegfuseError):
                raise outcome
            report, content = outcome
            if destination:
                make_folder(destination.parent)
                writing.write_file(destination, content)
            reports[number] = replace(report, output=str(destination) if destination else None)
        except RegfuseError as error:
            reports[number] = FileReport.of_failure(name, error)

    tasks = [
        FileTask(found.source, arch_for(options, tuning), partial(_optimized, options, tuning, destination))
        for found, destination in zip(inputs, destinations, strict=True)
    ]
    runner.run(tasks, receive)
    return Report(tuple(reports[number] for number in range(len(inputs))))


def _optimized(
    options: Options, tuning: Tuning | None, destination: Path | None, workers: Workers, given: Input
) -> tuple[FileReport, bytes]:
    optimized, report = optimize_input(workers, given, options, None, None, tuning)
    if destination:
        check_form(given.data, destination)  # only now: a damaged input has a better error of its own
    return report, in_form(workers, optimized, destination.suffix.lower()) if destination else b""
