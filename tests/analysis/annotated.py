"""Small LLVM functions that carry what is expected of them in comments.

    %i = phi i32 ...    ; 0..3

A comment beside a value or a label is checked. One on a line of its own is only for the reader.
"""

import re

from regfuse.analysis.manager import Analyses
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools

_DEFINITION = re.compile(r"^ *define .*?@(\w+)\(.*?^ *\}", re.MULTILINE | re.DOTALL)
_ANNOTATION = re.compile(r"^ *(?:%([\w.]+) = [^;\n]*|([\w.]+): *); (.*)$", re.MULTILINE)


def read_functions(workers, text):
    return LlvmProgram(llvm_tools.load(workers, text.encode())).functions


def read_function(workers, text):
    (function,) = read_functions(workers, text).values()
    return function


def by_name(function):
    return {each.name: each for each in (*function.arguments, *function.blocks, *function.operations())}


def expectations(text):
    """For each function, what the comments say about its values and blocks."""
    return {
        definition[1]: {value or label: said for value, label, said in _ANNOTATION.findall(definition[0])}
        for definition in _DEFINITION.finditer(text)
    }


def check_function(function, expected, describe):
    assert expected, f"{function.name} checks nothing"
    analyses, named = Analyses(function), by_name(function)
    assert {name: str(describe(analyses, named[name])) for name in expected} == expected


def check_annotations(workers, text, describe):
    expected = expectations(text)
    for name, function in read_functions(workers, text).items():
        check_function(function, expected[name], describe)
