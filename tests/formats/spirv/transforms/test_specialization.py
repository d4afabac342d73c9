import re
from functools import cache

import pytest

from regfuse.formats.spirv.transforms.specialization import fix_constants, with_defaults
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Constant
from regfuse.support.errors import InputError
from tests.formats.spirv.modules import Edit, disassemble, glsl


@cache
def module():
    return glsl(
        """
        layout(local_size_x_id = 0, local_size_y = 2) in;
        layout(constant_id = 0) const uint WIDTH = 32;
        layout(constant_id = 1) const int BIAS = -3;
        layout(constant_id = 2) const bool DOUBLED = true;
        layout(constant_id = 5) const float SCALE = 0.5;
        const uint LENGTH = (DOUBLED ? 2 * WIDTH : WIDTH) / 16;
        const uvec3 SIZES = (gl_WorkGroupSize + uvec3(1, 2, 3)).zyx;
        void main() {
          uint cells[LENGTH];
          cells[data[0]] = data[1];
          data[2] = SIZES.z;
          data[3] = BIAS % 5;
          data[4] = LENGTH;
          data[5] = cells[data[6]] + floatBitsToUint(SCALE);
        }"""
    )


def constants_stored(data):
    stored = (store.operands[1] for store in Edit(data).having(Opcode.STORE))
    return [value.signed for value in stored if isinstance(value, Constant)]


def test_new_defaults_are_still_unknown():
    changed = with_defaults(module(), {0: 64, 1: -9, 2: False, 5: 2})
    defaults = re.findall(r"%([A-Z]+) = OpSpecConstant(.*)", disassemble(changed))
    expected = {"WIDTH": " %uint 64", "BIAS": " %int -9", "DOUBLED": "False %bool", "SCALE": " %float 2"}
    assert expected.items() <= set(defaults)
    assert constants_stored(changed) == []
    assert Edit(changed).function.launch.exact is None


def test_fixing_folds_all_that_depends_on_it():
    fixed = fix_constants(module(), {0: 64, 1: -3, 2: True, 5: 0.25})
    assert "Spec" not in disassemble(fixed)
    assert constants_stored(fixed) == [65, 2, 8]
    assert Edit(fixed).function.launch.exact == (64, 2, 1)
    assert [local.detail for local in Edit(fixed).having(Opcode.LOCAL)] == [8 * 4]


def test_what_is_not_fixed_stays_open():
    fixed = fix_constants(module(), {0: 64})
    assert sorted(re.findall(r"SpecId (\d)", disassemble(fixed))) == ["1", "2", "5"]
    assert constants_stored(fixed) == [65]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({3: 1}, "no specialization constant 3.*0, 1, 2"),
        ({0: -1}, "u32"),
        ({0: 1.5}, "u32"),
        ({1: 2**31}, "i32"),
        ({2: 2}, "bool"),
        ({5: 1e99}, "f32"),
        ({0: 4, 2: False}, "invalid with"),
        ({0: 0}, "constants 0=0"),
    ],
)
def test_bad_values_are_errors(values, cause):
    with pytest.raises(InputError, match=cause):
        fix_constants(module(), values)
