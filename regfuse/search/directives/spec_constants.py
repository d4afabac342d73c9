"""The values of a shader's specialization constants: those that the user fixed, and those assumed to measure.

A constant that is left open stays unknown to every rewrite. Only the figures rest on its default.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from regfuse.formats.spirv.reflection.entry_points import EntryPoint
from regfuse.formats.spirv.transforms.specialization import with_defaults
from regfuse.search.options import Options
from regfuse.support.errors import InputError
from regfuse.support.wording import listed
from regfuse.targets.backend import Backend, Build

Values = Mapping[int, int | float]


def fixed_values(entries: Collection[EntryPoint], options: Options) -> Values:
    """What `--spec` and `--block` say, by constant id."""
    values: dict[int, int | float] = {}
    settings = [(_id_of(name, entries), value) for name, value in options.specialization.items()]
    if options.block:
        for entry in entries:
            settings += _block_settings(entry, options.block)
    for id, value in settings:
        if values.setdefault(id, value) != value:
            raise InputError(
                f"specialization constant {id} can't be both {values[id]} and {value}", "Give it one value."
            )
    return values


def assumed_values(entries: Collection[EntryPoint]) -> Values:
    """Likely values for open workgroup sizes: with one thread, every value would count as uniform."""
    return {id: size for entry in entries for id, size in entry.likely_workgroup().items()}


def launched_values(entries: Collection[EntryPoint], bits: Mapping[int, int]) -> Values:
    """The constants' values, from the bits that a launch holds."""
    values = {}
    for constant in (each for entry in entries for each in entry.spec_constants if each.id in bits):
        given, type = bits[constant.id], np.dtype(str(constant.scalar))
        values[constant.id] = np.frombuffer(given.to_bytes(8, "little"), type.newbyteorder("<"))[0].item()
    return values


@dataclass(frozen=True)
class WithDefaults:
    """A back end that compiles every module as a pipeline with these values would."""

    backend: Backend
    values: Values

    @property
    def description(self) -> str:
        return self.backend.description

    def compile(self, ir: bytes, arch: str) -> Build:
        return self.backend.compile(with_defaults(ir, self.values), arch)


def _id_of(name: str, entries: Collection[EntryPoint]) -> int:
    constants = [constant for entry in entries for constant in entry.spec_constants]
    for constant in constants:
        if name in (str(constant.id), constant.name):
            return constant.id
    known = listed((f"{c.id} ({c.name})" if c.name else str(c.id) for c in constants), most=12)
    remedy = f"Choose among {known}." if constants else "This module has none: leave out the option."
    raise InputError(f"there is no specialization constant {name}", remedy)


def _block_settings(entry: EntryPoint, block: tuple[int, int, int]) -> list[tuple[int, int | float]]:
    if entry.workgroup_size is None:
        return []
    axes = list(zip(entry.workgroup_spec_ids, entry.workgroup_size, block, strict=True))
    if any(id is None and size != wanted for id, size, wanted in axes):
        required = ",".join(str(size) if id is None else "any" for id, size, _ in axes)
        cause = f"{entry.name} requires workgroups of {required}, not {','.join(map(str, block))}"
        raise InputError(cause, "Leave out the block size.")
    return [(id, wanted) for id, _, wanted in axes if id is not None]
