"""What each intrinsic becomes on the host: itself, nothing, or the PTX instruction that it stands for.

The PTX translator then gives that instruction its meaning, so each operation is written only once.
"""

import re

from regfuse.runtime.emulator.host.ir_builder import Signature, UntranslatableError, bits_of
from regfuse.runtime.emulator.llvm.module_text import split_list

# Hints, and the ordering of memory, which a single host thread keeps anyway.
IGNORED = re.compile(
    r"llvm\.(assume|dbg|donothing|fake\.use|lifetime|prefetch|sideeffect|var\.annotation"
    r"|experimental\.noalias\.scope\.decl"
    r"|nvvm\.(membar|fence|prefetchu?|griddepcontrol|setmaxnreg|cp\.async\.(commit|wait))"
    r"|amdgcn\.(s\.(waitcnt|wait|sleep|nop|setprio|prefetch|barrier\.signal(?=$))|sched|iglp))(\.|$)"
)

_ARITHMETIC = (
    "canonicalize|ceil|cos|exp|exp2|exp10|floor|fma|ldexp|log|log2|log10|maximum|maximumnum|minimum"
    "|minimumnum|nearbyint|pow|powi|rint|round|roundeven|sin|sqrt|tanh|trunc"
    r"|vector\.reduce\.f(?:add|mul|max|min)"
)
_EXACT = (
    r"abs|bitreverse|bswap|copysign|ctlz|ctpop|cttz|expect|fabs|fpto[su]i\.sat|frexp|fsh[lr]|is\.constant"
    r"|is\.fpclass|l?l(?:rint|round)|mem(?:cpy|move|set)(?:\.inline)?|objectsize|ptrmask|stack(?:save|restore)"
    r"|[su](?:add|sub|mul)\.with\.overflow|[su](?:add|sub|shl)\.sat|[su](?:cmp|max|min)"
    r"|masked\.(?:load|store|gather|scatter)|invariant\.(?:start|end)|expect\.with\.probability"
    r"|vector\.reduce\.(?:add|mul|and|or|xor|[su]max|[su]min)"
)
_PORTABLE = re.compile(rf"llvm\.({_ARITHMETIC}|{_EXACT}|fmuladd|minnum|maxnum)(\.(v\d+)?(bf|[fip])\d+)*")
NAN_PRODUCING = re.compile(rf"@llvm\.({_ARITHMETIC})$")

# These leave a choice to the back end: whether to fuse, and which zero is less. This is NVPTX's.
_DECIDED = {"fmuladd": "fma", "minnum": "minimumnum", "maxnum": "maximumnum"}

_TYPES = {
    "f": "f32",
    "d": "f64",
    "h": "f16",
    "v2f16": "f16x2",
    "v2bf16": "bf16x2",
    "s": "s16",
    "us": "u16",
    "i": "s32",
    "ui": "u32",
    "ll": "s64",
    "ull": "u64",
}
_TO_INTEGER = {"floor": "rmi", "ceil": "rpi", "trunc": "rzi", "round": "rni"}
_FLOAT = r"(?P<type>[fd]|(?:v2)?b?f\d\d(?:x2)?)"
_INTEGER = r"u?(?:s|i|ll)"
_MODES = r"(?P<modes>(?:\.\w+)*?)"

# A pattern for the name after "llvm.nvvm.", and its instruction. Where that names no operands,
# they are the results and then the arguments. `bits` is the result's width.
_INSTRUCTIONS = [
    (r"read\.ptx\.sreg\.warpsize", "mov.u32 $0, WARP_SZ"),
    (r"read\.ptx\.sreg\.(?P<family>lanemask|cluster)\.(?P<name>.+)", "mov.u32 $0, %{family}_{name}"),
    (r"read\.ptx\.sreg\.(?P<name>.+)", "mov.u32 $0, %{name}"),
    (r"barrier\.cta\.(?P<op>sync|arrive)(\.aligned)?\.(all|count)", "barrier.{op}"),
    (r"barrier\.cta\.red\.popc(\.aligned)?\.(all|count)", "barrier.red.popc.u32"),
    (r"barrier\.cta\.red\.(?P<op>and|or)(\.aligned)?\.(all|count)", "barrier.red.{op}.pred"),
    (r"shfl\.sync\.(?P<mode>\w+)\.[if]32", "shfl.sync.{mode}.b32 $0, $2, $3, $4, $1"),
    (r"shfl\.sync\.(?P<mode>\w+)\.[if]32p", "shfl.sync.{mode}.b32 $0|$1, $3, $4, $5, $2"),
    (r"vote\.(?P<mode>all|any|uni)\.sync", "vote.sync.{mode}.pred $0, $2, $1"),
    (r"vote\.ballot\.sync", "vote.sync.ballot.b32 $0, $2, $1"),
    (r"match\.any\.sync\.i(?P<width>\d+)", "match.any.sync.b{width} $0, $2, $1"),
    (r"match\.all\.sync\.i(?P<width>\d+)p", "match.all.sync.b{width} $0|$1, $3, $2"),
    (r"redux\.sync\.(?P<op>add|min|max)", "redux.sync.{op}.s32"),
    (r"redux\.sync\.u(?P<op>min|max)", "redux.sync.{op}.u32"),
    (r"redux\.sync\.(?P<op>and|or|xor)", "redux.sync.{op}.b32"),
    (r"elect\.sync", "elect.sync $0|$1, $2"),
    (r"(?P<same>bar\.warp\.sync|exit|isspacep\.\w+)", "{same}"),
    (r"nanosleep", "nanosleep.u32"),
    (r"ldu\.global\.[fip]\..*", "ld.global.b{bits} $0, [$1]"),
    (r"atomic\.(?P<op>add|and|or|xor|exch|inc|dec)\.gen\.i\..*", "atom.{op}.u{bits} $0, [$1], $2"),
    (r"atomic\.(?P<op>min|max)\.gen\.i\..*", "atom.{op}.s{bits} $0, [$1], $2"),
    (r"atomic\.add\.gen\.f\.\w+\.(?P<type>f32|f64)\..*", "atom.add.{type} $0, [$1], $2"),
    (r"atomic\.cas\.gen\.i\..*", "atom.cas.b{bits} $0, [$1], $2, $3"),
    (r"cp\.async\.c[ag]\.shared\.global\.(?P<size>\d+)", "cp.async.shared.global [$0], [$1], {size}"),
    (r"cp\.async\.c[ag]\.shared\.global\.(?P<size>\d+)\.s", "cp.async.shared.global [$0], [$1], {size}, $2"),
    (r"move\..*", "mov.b{bits}"),
    (r"prmt", "prmt.b32"),
    (r"bmsk\.(?P<mode>\w+)", "bmsk.{mode}.b32"),
    (r"sext\.(?P<mode>\w+)", "szext.{mode}.s32"),
    (r"zext\.(?P<mode>\w+)", "szext.{mode}.u32"),
    (rf"mulhi\.(?P<type>{_INTEGER})", "mul.hi.{type}"),
    (rf"mul24\.(?P<type>{_INTEGER})", "mul24.lo.{type}"),
    (rf"sad\.(?P<type>{_INTEGER})", "sad.{type}"),
    (r"idp4a\.(?P<a>[su])\.(?P<b>[su])", "dp4a.{a}32.{b}32"),
    (
        r"idp2a\.(?P<a>[su])\.(?P<b>[su])",
        "@!$3 dp2a.lo.{a}32.{b}32 $0,$1,$2,$4; @$3 dp2a.hi.{a}32.{b}32 $0,$1,$2,$4",
    ),
    (r"fsh(?P<side>[lr])\.clamp\.i32", "shf.{side}.clamp.b32 $0, $2, $1, $3"),
    (r"flo\.(?P<sign>[su])\.i(?P<n>\d+)", "@!$2 bfind.{sign}{n} $0, $1; @$2 bfind.shiftamt.{sign}{n} $0, $1"),
    (r"lohi\.i2d", "mov.b64 $0, {{$1, $2}}"),
    (r"d2i\.lo", "mov.b64 {{$0, _}}, $1"),
    (r"d2i\.hi", "mov.b64 {{_, $0}}, $1"),
    (rf"(?P<source>[fd])2(?P<type>{_INTEGER})\.(?P<mode>r.){_MODES}", "cvt.{mode}i{modes}.{type}.{source}"),
    (rf"(?P<source>[fd]|{_INTEGER})2(?P<type>[fdh]|b?f16){_MODES}", "cvt{modes}.{type}.{source}"),
    (rf"ff2(?P<type>b?f16x2){_MODES}", "cvt{modes}.{type}.f32"),
    (rf"(?P<integral>floor|ceil|trunc|round){_MODES}\.{_FLOAT}", "cvt.{integral}{modes}.{type}.{type}"),
    (rf"saturate{_MODES}\.{_FLOAT}", "cvt.sat{modes}.{type}.{type}"),
    (rf"fmin{_MODES}\.{_FLOAT}", "min{modes}.{type}"),
    (rf"fmax{_MODES}\.{_FLOAT}", "max{modes}.{type}"),
    (rf"fabs{_MODES}\.{_FLOAT}", "abs{modes}.{type}"),
    (r"sqrt\.f", "sqrt.rn.f32"),
    (rf"div\.full{_MODES}", "div.full{modes}.f32"),
    (rf"(?P<op>add|mul|fma|div|neg|rcp|r?sqrt|ex2|lg2|sin|cos){_MODES}\.{_FLOAT}", "{op}{modes}.{type}"),
]
_OTHER_INSTRUCTIONS = {
    "llvm.trap": "trap",
    "llvm.debugtrap": "brkpt",
    "llvm.convert.from.fp16.f32": "cvt.f32.f16",
    "llvm.convert.to.fp16.f32": "cvt.rn.f16.f32",
}


def host_intrinsic(name: str) -> str | None:
    """What to call in place of an intrinsic that means the same on every target."""
    portable = _PORTABLE.fullmatch(name)
    return f"@llvm.{_DECIDED.get(portable[1], portable[1])}" if portable else None


def as_ptx(name: str, signature: Signature) -> tuple[str, str]:
    """Inline assembly and constraints that do what the intrinsic does."""
    result, parameters = signature
    results = split_list(result[1:])[0] if result.startswith("{") else [] if result == "void" else [result]
    text = _OTHER_INSTRUCTIONS.get(name) or _instruction(name.removeprefix("llvm.nvvm."), results)
    if " " not in text:
        text += " " + ", ".join(f"${index}" for index in range(len(results) + len(parameters)))
    return text, ",".join(["=r"] * len(results) + ["r"] * len(parameters))


def _instruction(name: str, results: list[str]) -> str:
    for pattern, template in _INSTRUCTIONS:
        if found := re.fullmatch(pattern, name):
            fields = found.groupdict()
            spellings = {"type": _TYPES, "source": _TYPES, "integral": _TO_INTEGER}
            spelled = {key: spellings.get(key, {}).get(text, text) for key, text in fields.items()}
            return template.format(bits=bits_of(results[0]) if results else 0, **spelled)
    raise UntranslatableError(name)
