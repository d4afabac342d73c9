"""States as a formula that a bitfield of a word holds a value."""

from regfuse.proof.claims import FieldClaim
from regfuse.proof.smt.formulas import FALSE, TRUE, SmtTerm, either, equal, extract, number, refines, resized


def decoded(contents: str, field_bits: int, base: int, scale: int, bits: int) -> SmtTerm:
    """The value that a field's contents stand for."""
    product = f"(bvmul {resized(contents, field_bits, bits)} {number(scale, bits)})"
    return SmtTerm(f"(bvadd {number(base, bits)} {product})", FALSE, bits)


def holds(word: SmtTerm, field: FieldClaim, value: SmtTerm, exact_bits: int) -> str:
    """That the field holds the value's `exact_bits` low bits. Any contents will do for poison."""
    if field.offset + field.bits > word.bits:
        return FALSE
    if field.always_fits:
        contents = extract(word.value, field.offset, field.bits)
        return refines(decoded(contents, field.bits, field.base, field.scale, value.bits), value, exact_bits)
    shift = field.scale.bit_length() - 1
    if (bits := min(field.bits, exact_bits - shift)) <= 0:
        return TRUE
    distance = f"(bvsub {value.value} {number(field.base, value.bits)})"
    return either(
        value.poison, equal(extract(word.value, field.offset, bits), extract(distance, shift, bits))
    )
