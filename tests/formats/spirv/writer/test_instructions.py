"""New integer operations of every width compute in SPIR-V what `ssa` says that they do."""

import itertools

import pytest

from regfuse.ssa.evaluate import DIVISIONS, SHIFTS, evaluate
from regfuse.ssa.opcodes import BINARY, Opcode, Predicate, Trait
from regfuse.ssa.types import FLAG, VOID, all_ones, integer
from regfuse.ssa.values import Constant, Operation, Undefined
from tests.formats.spirv.interpreter import Interpreter, outputs
from tests.formats.spirv.modules import Edit, disassemble, shader

WORD = integer(32)
INPUTS = [(0, 1), (1, 1), (1, 0), (0xFFFFFFFF, 3), (0x80008080, 0xFFFF7FFD), (0x7FFF7F7F, 0x12345687), (5, 5)]
MODULES = {
    "plain": {},
    "without GLSL": {"imports": ""},
    "every width": {"preamble": "OpCapability Int8\nOpCapability Int16\nOpCapability Int64"},
}


def value_of(value, known):
    if isinstance(value, Constant):
        return value.value
    if value not in known:
        operands = [value_of(operand, known) for operand in value.operands]
        if value.opcode is Opcode.SELECT:
            return operands[1 if operands[0] else 2]
        known[value] = evaluate(
            value.opcode, value.detail, operands, value.operands[0].type.bits, value.type.bits
        )
    return known[value]


def everything(builder, a, b, type, widths):
    if type.bits == 64:
        x, y = (builder.mul(builder.resize(v, type, signed=True), 0x100000001) for v in (a, b))
    else:
        # A sum leaves junk above the narrow value, where a wider integer carries it.
        x, y = (builder.sub(builder.resize(builder.add(v, 1), type), 1) for v in (a, b))
    results = []
    for opcode in sorted(BINARY):
        right = y
        if opcode in SHIFTS:
            right = builder.binary(Opcode.UREM, y, type.bits)
        elif opcode in DIVISIONS:
            right = builder.or_(y, 1)
        results.append(builder.binary(opcode, x, right))
    results += [builder.compare(predicate, x, y) for predicate in Predicate]
    results += [builder.xor(x, -1), builder.select(builder.compare(Predicate.ULT, a, b), x, y)]
    results += [builder.resize(x, integer(bits), signed) for bits in widths for signed in (False, True)]
    high = [builder.lshr(result, 32) for result in results if result.type.bits == 64]
    return [builder.resize(result, WORD, signed) for result in results + high for signed in (False, True)]


def exercise(module, bits):
    """A module that stores the result of every operation, and what it should store for given inputs."""
    edit = Edit(shader("%signed = OpIAdd %int %b %i0\nout 2 %a", **MODULES[module]))
    (store,) = edit.having(Opcode.STORE)
    widths = [1, 8, 16, 32, 64] if module == "every width" else [1, 8, 16, 32]

    def make(builder):
        results = everything(builder, edit["a"], edit["signed"], integer(bits), widths)
        for index, result in enumerate(results, start=2):
            address = store.operands[0].clone()
            address.operands[-1] = Constant(WORD, index)
            builder.operations.append(address)
            builder.store(address, result)
        return results

    results = edit.before(store, make)
    edit.function.erase([store])
    return edit.write(), lambda a, b: [value_of(result, {edit["a"]: a, edit["b"]: b}) for result in results]


@pytest.mark.parametrize(
    ("module", "bits"), [*itertools.product(MODULES, [1, 8, 16, 32]), ("plain", 5), ("every width", 64)]
)
def test_every_opcode(module, bits):
    data, expect = exercise(module, bits)
    interpreter = Interpreter(data)
    for a, b in INPUTS:
        expected = expect(a, b)
        assert interpreter.run([a, b, *[0] * len(expected)])[0][2:] == expected
    assert disassemble(data).count("OpCapability") == (4 if module == "every width" else 1)


def test_a_width_that_nothing_can_carry_is_refused():
    edit = Edit(shader("out 2 %a"))
    (store,) = edit.having(Opcode.STORE)
    store.operands[1] = edit.before(store, lambda b: b.resize(b.resize(edit["a"], integer(64)), WORD))
    with pytest.raises(ValueError, match="64 bits"):
        edit.write()


COUNTING = """
    OpBranch %header
    %header = OpLabel
    %i = OpPhi %int %i0 %entry %next %header
    %next = OpIAdd %int %i %i1
    %more = OpSLessThan %bool %next %b
    OpLoopMerge %end %header None
    OpBranchConditional %more %header %end
    %end = OpLabel
    out 2 %a"""


@pytest.mark.parametrize("bits", [1, 8, 16, 32])
def test_a_new_phi_of_any_width(bits):
    edit, type = Edit(shader(COUNTING)), integer(bits)
    entry, header = edit.block("entry"), edit.block("header")
    start = edit.before(entry.terminator, lambda builder: builder.resize(edit["a"], type))
    phi = Operation(Opcode.PHI, type, [start, start], [entry, header])
    header.operations.insert(0, phi)
    phi.operands[1] = edit.before(header.terminator, lambda b: b.add(b.resize(edit["next"], type), phi))
    (store,) = edit.having(Opcode.STORE)
    store.operands[1] = edit.before(store, lambda builder: builder.resize(phi, WORD))
    assert outputs(edit.write(), 0xFFFFFFF0, 31)[0] == (0xFFFFFFF0 + sum(range(31))) & all_ones(bits)


def test_casts_appear_only_where_signedness_matters():
    edit = Edit(shader(COUNTING.replace("out 2 %a", "%x = OpBitcast %uint %next\nout 2 %x")))
    assert edit.text().count("OpBitcast") == 1  # for the store
    edit["next"].operands[1] = edit["a"]
    assert edit.text().count("OpBitcast") == 1
    edit["i"].operands[0] = edit["a"]
    assert edit.text().count("OpBitcast") == 2
    assert outputs(edit.write(), 3, 10)[0] == 12


def test_widths_that_are_only_for_storage():
    edit = Edit(
        shader(
            """
            %_byte = OpAccessChain %byte_in %bytes %u0
            %_loaded = OpLoad %char %_byte
            %wide = OpSConvert %uint %_loaded
            out 2 %wide
            %_other = OpAccessChain %ubyte_in %bytes %u1
            %_narrow = OpUConvert %uchar %a
            OpStore %_other %_narrow""",
            preamble='OpCapability StorageBuffer8BitAccess\nOpExtension "SPV_KHR_8bit_storage"',
            decorations="""
                OpDecorate %pair Block
                OpMemberDecorate %pair 0 Offset 0
                OpMemberDecorate %pair 1 Offset 1""",
            declarations="""
                %char = OpTypeInt 8 1
                %uchar = OpTypeInt 8 0
                %pair = OpTypeStruct %char %uchar
                %pair_in = OpTypePointer StorageBuffer %pair
                %byte_in = OpTypePointer StorageBuffer %char
                %ubyte_in = OpTypePointer StorageBuffer %uchar
                %bytes = OpVariable %pair_in StorageBuffer""",
        )
    )
    store, byte = edit.having(Opcode.STORE)[-1], integer(8)
    loaded, narrow = edit.having(Opcode.LOAD)[-1], store.operands[1]
    total = edit.before(store, lambda builder: builder.add(loaded, narrow))
    for value in (narrow, loaded, total, Constant(byte, 200), Undefined(byte)):
        store.operands[1] = value
        assert "OpCapability Int8" not in edit.text()


def test_freeze_and_pin_cost_nothing_but_settle_what_is_undefined():
    edit = Edit(shader(COUNTING + "\nout 3 %a\nout 4 %a"))
    edit["i"].operands[0] = Undefined(WORD)
    stores = edit.having(Opcode.STORE)

    def make(builder):
        builder.emit(Opcode.ASSUME, VOID, Constant(FLAG, 1))
        return builder.freeze(Undefined(WORD, True)), builder.freeze(edit["i"]), builder.pin(edit["a"])

    for store, value in zip(stores, edit.before(stores[0], make), strict=True):
        store.operands[1] = value
    assert outputs(edit.write(), 7, 4)[:3] == [0, 3, 7]
    assert "OpUndef" not in edit.text() and "OpCopyObject" not in edit.text()

    stores[0].operands[1] = Undefined(WORD, poison=True)
    assert "OpUndef %uint" in edit.text()


def test_no_wrap_decorations_follow_the_traits():
    decorations = "OpDecorate %x NoSignedWrap\nOpDecorate %x NoUnsignedWrap"
    edit = Edit(shader("%x = OpIAdd %uint %a %b\nout 2 %x", decorations=decorations, version="1.4"))
    operation = edit["x"]
    assert operation.opcode is Opcode.ADD and edit.text().count("Wrap") == 2
    operation.traits ^= Trait.NO_SIGNED_WRAP
    assert "NoUnsignedWrap" in edit.text() and "NoSignedWrap" not in edit.text()
    operation.opcode = Opcode.OR
    assert "Wrap" not in edit.text()
