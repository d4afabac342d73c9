"""Pickles anything that holds functions.

Plain pickle recurses along operands and edges, which is too deep for a real kernel. So each operation and
block is pickled empty where it is first met, and its fields follow in a later record.
"""

import io
import pickle
from typing import Any

from regfuse.ssa.values import Block, Operation


def pickled(value: object) -> bytes:
    empty: list[Operation | Block] = []

    def without_fields(node: Operation | Block) -> tuple[Any, ...]:
        empty.append(node)
        return _blank, (type(node),)

    pickler = pickle.Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {Operation: without_fields, Block: without_fields}
    pickler.dump(value)
    while fields := [(node, [getattr(node, name) for name in node.__slots__]) for node in empty]:
        empty.clear()
        pickler.dump(fields)
    pickler.dump([])
    return stream.getvalue()


def unpickled(data: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    value = unpickler.load()
    while fields := unpickler.load():
        for node, contents in fields:
            for name, content in zip(node.__slots__, contents, strict=True):
                setattr(node, name, content)
    return value


def _blank(kind: type) -> object:
    return object.__new__(kind)
