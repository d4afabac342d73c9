"""Finds the pointer arguments that a kernel only stores through.

This decides what a copy of its memory starts with, so a wrong answer can spoil a timing and nothing else.
"""

import re

import networkx as nx

_VALUE = re.compile(r'%(?:[-\w$.]+|"[^"]*")')
_CARRIES_POINTER = re.compile(r"(?:getelementptr|phi|select|freeze|\w+cast|(?:insert|extract|shuffle)\w+) ")
_STORES = re.compile(r'store |[^"]* asm [^"]*"(?![^"]*\b(?:ld|atom|red)\.)[^"]*\bst\.')
_STORED, _OTHERWISE_USED = "stored", "otherwise used"


def write_only_arguments(ir: str) -> set[int]:
    """Their positions. Triton's loads and stores are inline assembly, so LLVM's attributes don't tell."""
    kernel = re.search(r"^define [^@]*ptx_kernel [^@]*@(.*)\n((?:.*\n)*?)\}", ir, re.MULTILINE)
    if not kernel:
        return set()
    flow: nx.DiGraph[str] = nx.DiGraph()
    flow.add_nodes_from((_STORED, _OTHERWISE_USED))
    for result, text in re.findall(rf"^  (?:({_VALUE.pattern}) = )?([a-z].*)", kernel[2], re.MULTILINE):
        is_carried = result and _CARRIES_POINTER.match(text)
        user = result if is_carried else _STORED if _STORES.match(text) else _OTHERWISE_USED
        flow.add_edges_from((operand, user) for operand in _VALUE.findall(text))
    only_stored = nx.ancestors(flow, _STORED) - nx.ancestors(flow, _OTHERWISE_USED)
    return {position for position, name in enumerate(_VALUE.findall(kernel[1])) if name in only_stored}
