"""What `tune` chose for a kernel, as a small JSON file that `optimize` replays without a GPU.

It holds a pipeline, not code, and every step is right on any input. So a file that no longer matches
its kernel can cost speed, but never correctness. The keys here and in the pass registry are the schema.
"""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args, get_type_hints

from regfuse.formats.kernel_names import without_paths
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.candidates.registry import REGISTRY, Pass, options_of
from regfuse.search.options import Options, checked_options
from regfuse.support import limits
from regfuse.support.errors import InputError
from regfuse.support.reading import parse_json, read_file

VERSION = 1
_FORMAT = "regfuse-tuning"
_MOST = 2**31 - 1
_TUNE_AGAIN = "Run `regfuse tune` again."


@dataclass(frozen=True, kw_only=True)
class Tuning:
    kernel: str
    # A shader's tuning has none of these three.
    arch: str | None
    block: tuple[int, int, int] | None
    shared_bytes: int | None
    pipeline: Pipeline
    output_digest: str  # of the module that was timed and compared
    gpu: str
    speedup: float

    def encoded(self) -> bytes:
        document = {
            "format": _FORMAT,
            "version": VERSION,
            "kernel": self.kernel,
            "arch": self.arch,
            "block": self.block,
            "shared_bytes": self.shared_bytes,
            "recipe": [
                {"step": REGISTRY[type(each)].name, **options_of(each)} for each in self.pipeline.steps
            ],
            "output_digest": self.output_digest,
            "gpu": self.gpu,
            "speedup": self.speedup,
        }
        return json.dumps(document, indent=2).encode() + b"\n"

    def applied_to(self, options: Options) -> Options:
        names = ("kernel", "arch", "block", "shared_bytes")
        settings = {name: tuned for name in names if (tuned := getattr(self, name)) is not None}
        for name, tuned in settings.items():
            given = getattr(options, name)
            if given not in (None, tuned) and not (name == "kernel" and given in tuned):
                raise InputError(
                    f"the tuning is for {name} {tuned}, not {given}", f"Leave out that option. {_TUNE_AGAIN}"
                )
        if options.force:
            raise InputError("a tuning can't be replayed with everything forced", "Leave out one of the two.")
        return replace(options, **settings)


def digest_of(ir: str | bytes) -> str:
    """Ignores what the file was called, and where it was."""
    if isinstance(ir, str):
        # The bytes of PTX's debug sections spell symbols.
        names = r"(?m)^(; ModuleID = |source_filename = |\s*\.file\s|\.b8 ).*\n"
        ir = without_paths(re.sub(names, "", ir)).encode()
    return hashlib.sha256(ir).hexdigest()


def read_tuning(path: Path) -> Tuning:
    try:
        document: Any = parse_json(read_file(path, limits.SETTINGS_BYTES), _TUNE_AGAIN)
        if document["format"] != _FORMAT:
            raise ValueError(f"its format is not {_FORMAT}")
        if type(document["version"]) not in (int, float):
            raise ValueError("its version is not a number")
        if document["version"] != VERSION:
            raise InputError(f"this tuning file has version {document['version']}", "Upgrade regfuse.")
        launch = checked_options(block=document["block"], shared_bytes=document["shared_bytes"])
        if document["arch"] is not None and (launch.block is None or launch.shared_bytes is None):
            raise ValueError("its block and shared_bytes can't be null")
        return Tuning(
            kernel=str(document["kernel"]),
            arch=None if document["arch"] is None else str(document["arch"]),
            block=launch.block,
            shared_bytes=launch.shared_bytes,
            pipeline=Pipeline.of(*map(_step, document["recipe"])),
            output_digest=str(document["output_digest"]),
            gpu=str(document["gpu"]),
            speedup=float(document["speedup"]),
        )
    except InputError as error:
        raise error.in_file(str(path)) from None
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        detail = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"this is not a tuning file: {detail}", _TUNE_AGAIN, str(path)) from None


def _step(entry: dict[str, Any]) -> Pass:
    settings = dict(entry)
    settings.pop("may_change_rounding", None)  # older files may allow that, and no step does it
    kind = {info.name: kind for kind, info in REGISTRY.items()}[settings.pop("step")]
    fields, types = REGISTRY[kind].options, get_type_hints(kind)
    for key, value in settings.items():
        hint = types[fields[key]]
        is_known = type(value) in (get_args(hint) or [hint])  # True is no count
        least = 0 if getattr(kind, fields[key], None) == 0 else 1  # a count is 0 only by default
        if not is_known or (type(value) is int and not least <= value <= _MOST):
            raise ValueError(f"{key} can't be {value!r}")
    step: Pass = kind(**{fields[key]: value for key, value in settings.items()})
    return step
