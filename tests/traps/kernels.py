"""The passes, and the kernel shapes, that the traps are set with."""

from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.passes.pack.packing import Pack
from tests.helpers.kernels.snippets import PAUSE, kernel

PACK, ARRAYS = Pack(force=True), ArraysToBitfields(force=True)


def beside_a_neighbour(definition, use="%r = add i32 %a, %neighbour"):
    return kernel(f"%neighbour = and i32 %t, 3\n {definition}\n {PAUSE} {use}")


def loop(body, limit="4", carried="", before="", after="%r = add i32 %x, 0"):
    """Counts %i up from 0, and tests at the bottom."""
    return f"""{before}
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %latch]
  {carried}
  {body}
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, {limit}
  br i1 %more, label %loop, label %done
done:
  {after}"""


def array(body, count=4, zeroed=True):
    """Writes 0..3 through %p, runs `body`, and reads through %q."""
    return kernel(
        f"""
  %a = alloca [{count} x i32]
  {f"call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 {4 * count}, i1 false)" * zeroed}
  %at = urem i32 %x, {count}
  %own = urem i32 %t, {count}
  %p = getelementptr i32, ptr %a, i32 %at
  %q = getelementptr i32, ptr %a, i32 %own
  %small = lshr i32 %x, 30
  store i32 %small, ptr %p
  {body}
  %r = load i32, ptr %q""",
        "define void @set(ptr %p) {\n store i32 99, ptr %p\n ret void\n}",
    )
