"""Recovers parameter names, columns and source lines, from side builds that leave the user's own as it is."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from regfuse.formats.debug_info import DebugFile, SourceFrame
from regfuse.formats.ptx.debug_info import PtxDebugInfo
from regfuse.formats.ptx.outline import Outline, edited
from regfuse.ssa.opcodes import ArgumentField
from regfuse.support.errors import InputError
from regfuse.support.reading import as_text, read_file
from regfuse.targets.nvidia.nvcc.columns import column_edits
from regfuse.targets.nvidia.nvcc.compilation import Compilation
from regfuse.targets.nvidia.nvcc.fields import field_places
from regfuse.targets.nvidia.nvcc.source import TEXT_NAME
from regfuse.targets.nvidia.nvcc.tokens import Tokens, own_files
from regfuse.targets.nvidia.nvcc.variables import SourceParameter, body_start, parameters_of


class SourceNames:
    def __init__(self, cuda: Compilation, kernels: Collection[str]) -> None:
        self._cuda, self._kernels = cuda, kernels

    def parameters(self) -> dict[str, list[SourceParameter]]:
        """The parameters of each kernel whose definition can be found."""
        functions = self._debug.outline.definitions
        return {
            name: parameters_of(self._tokens, place.function, place.line, len(functions[name].parameters))
            for name, place in self._definitions.items()
        }

    def field(self, path: re.Match[str]) -> dict[str, ArgumentField]:
        """What a match of FIELD_PATH names in each kernel that has such a field."""
        found, places_in = {}, cache(lambda body: field_places(self._cuda, body, path))
        for name, parameters in self.parameters().items():
            names, definition = [each.name for each in parameters], self._definitions[name]
            body = (
                body_start(self._tokens, definition.function, definition.line) if path[1] in names else None
            )
            if body and (place := places_in(body).get(name)):
                found[name] = ArgumentField(names.index(path[1]), *place)
        return found

    def with_columns(self) -> PtxDebugInfo:
        """The debug information of a build whose line table tells the names on a line apart."""
        cuda, preprocessed = self._cuda, self._cuda.preprocessed
        own = own_files(preprocessed)
        lines = {file.resolve(): numbers for file, numbers in self._debug.lines_with_code().items()}

        @cache
        def with_code(file: str) -> dict[int, str]:
            numbers = lines.get(Path(file).resolve(), set())
            return (
                {n: line for n, line in enumerate(self._text(file).split("\n"), 1) if n in numbers}
                if numbers
                else {}
            )

        tokens = Tokens(preprocessed, lambda file: file in own and bool(with_code(file)))
        edits = column_edits(tokens, lambda file, line: with_code(file).get(line, ""))
        debug = PtxDebugInfo(Outline(cuda.with_lines(edited(preprocessed, edits))).extract(self._kernels))
        if cuda.text is not None:
            same = [file for file in debug.files if Path(file).resolve() == Path(TEXT_NAME).resolve()]
            debug.files.update(dict.fromkeys(same, DebugFile(text=cuda.text)))
        return debug

    def place_of(self, code: str) -> tuple[str | None, int | None]:
        """The file and the line that this line of the PTX first comes from."""
        text = self._debug.outline.text
        places = re.findall(r"\.loc\s+(\d+) (\d+)", text.partition(code)[0]) if code in text else []
        file = self._debug.outline.files.get(int(places[-1][0])) if places else None
        return (file.removeprefix(f"{Path.cwd()}/"), int(places[-1][1])) if file else (None, None)

    @cached_property
    def _debug(self) -> PtxDebugInfo:
        return PtxDebugInfo(Outline(self._cuda.with_lines()).extract(self._kernels))

    @cached_property
    def _definitions(self) -> dict[str, SourceFrame]:
        return {name: place for name, place in self._debug.definitions.items() if name in self._kernels}

    @cached_property
    def _tokens(self) -> Tokens:
        """Of the files that define the kernels."""
        files = {Path(place.file).resolve() for place in self._definitions.values()}
        return Tokens(self._cuda.preprocessed, lambda file: Path(file).resolve() in files)

    def _text(self, file: str) -> str:
        if self._cuda.text is not None and file == TEXT_NAME:
            return self._cuda.text
        with suppress(InputError):  # a `#line` may name any file
            return as_text(read_file(Path(file))) if Path(file).is_file() else ""
        return ""
