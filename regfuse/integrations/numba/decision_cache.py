"""For `cache=True`: stores a kernel's decisions and cubins beside Numba's own cache of it.

A record's key covers all that went into it, so none is ever stale.
"""

import base64
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from regfuse.integrations.numba.compiled import NumbaKernel
from regfuse.integrations.numba.decision import Decision, KeepOriginalError
from regfuse.integrations.numba.guards import LaunchGuard
from regfuse.support.cache import Cache
from regfuse.targets.backend import Resources

Built = tuple[Decision, bytes | None]

_MOST_BYTES = 64 << 20


class DecisionCache:
    def __init__(self, compiled: NumbaKernel, folder: Path | None) -> None:
        self._compiled = compiled
        self._cache = folder and Cache(folder / "regfuse", _MOST_BYTES)

    def integers(self, find: Callable[[], Sequence[int]]) -> Sequence[int]:
        """The cached result of `find`, or the KeepOriginalError that it raised."""

        def work() -> dict[str, Any]:
            try:
                return {"integers": list(find())}
            except KeepOriginalError as kept:
                return {"kept": str(kept)}

        record = self._remembered("source", work)
        if "kept" in record:
            raise KeepOriginalError(record["kept"])
        return list(record["integers"])

    def build(self, guard: LaunchGuard, gpu: str, make: Callable[[], Built]) -> Built:
        def work() -> dict[str, Any]:
            decision, cubin = make()
            return {"decision": asdict(decision), "cubin": base64.b64encode(cubin or b"").decode()}

        record = self._remembered(repr((guard, gpu)), work)
        fields: dict[str, Any] = record["decision"] | {"remarks": tuple(record["decision"]["remarks"])}
        fields |= {side: Resources(**fields[side]) for side in ("numba", "regfuse") if fields[side]}
        return Decision(**fields), base64.b64decode(record["cubin"]) or None

    def _remembered(self, topic: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        return self._cache.get_or_compute([self._compiled.identity, topic], work) if self._cache else work()
