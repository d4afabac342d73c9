"""Kernels with one kind of local array each, for the passes that move arrays out of local memory."""

from tests.passes.single_pass import kernel


def shuffling(storage, trip, first="", last="", outside="", attributes=""):
    """Runs `trip` 24 times with fresh random numbers: `%i` and `%j` under 8, `%x`, and the bytes at `%data`.

    What it writes to the 32 bytes at `%slot` is output.
    """
    body = f"""
  {storage}
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %y3 = mul i32 %y, 3
  %z6 = mul i32 %z, 6
  %yz = add i32 %y3, %z6
  %id = add i32 %yz, %tid
  %seed = getelementptr [64 x i8], ptr %in, i32 %id
  {first}
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %latch ]
  %data = getelementptr [24 x [8 x i32]], ptr %in, i32 %id, i32 %k
  %slot = getelementptr [24 x [8 x i32]], ptr %out, i32 %id, i32 %k
  %x = load i32, ptr %data, align 4
  %i = and i32 %x, 7
  %j = lshr i32 %x, 29
  {trip}
  br label %latch
latch:
  %next = add i32 %k, 1
  %more = icmp ult i32 %next, 24
  br i1 %more, label %loop, label %done
done:
  {last}"""
    return kernel(body, attributes=attributes, outside=outside)


def seeded(name, size):
    return f"call void @llvm.memcpy.p0.p0.i64(ptr align 4 {name}, ptr align 4 %seed, i64 {size}, i1 false)\n"


def exchanging(written, read, size=32, alignment=4):
    """Stores one type and loads another, each at a run-time index that suits it."""
    (written_type, written_bytes), (read_type, read_bytes) = written, read
    trip = f"""
  %value = load {written_type}, ptr %data, align 4
  %w = urem i32 %x, {size // written_bytes}
  %w.bytes = mul i32 %w, {written_bytes}
  %to = getelementptr i8, ptr %a, i32 %w.bytes
  store {written_type} %value, ptr %to, align {min(alignment, written_bytes)}
  %high = lshr i32 %x, 16
  %r = urem i32 %high, {size // read_bytes}
  %from = getelementptr [{read_bytes} x i8], ptr %a, i32 %r
  %got = load {read_type}, ptr %from, align {min(alignment, read_bytes)}
  store {read_type} %got, ptr %slot, align 4"""
    first = "".join(
        f"%s{n} = getelementptr i8, ptr %a, i32 {n}\n"
        f"store {written_type} zeroinitializer, ptr %s{n}, align 1\n"
        for n in range(0, size, written_bytes)
    )
    return shuffling(f"%a = alloca [{size} x i8], align 16", trip, first)


FLOAT, DOUBLE, POINTER, PAIR = ("float", 4), ("double", 8), ("ptr", 8), ("<2 x float>", 8)
BYTE, HALF, WORD, LONG, QUAD = ("i8", 1), ("half", 2), ("i32", 4), ("i64", 8), ("<4 x i32>", 16)

_WALK = """
  %end = getelementptr inbounds i32, ptr %a, i32 %i
  br label %walk
walk:
  %p = phi ptr [ %a, %loop ], [ %p.next, %walk ]
  %carried = phi i32 [ %x, %loop ], [ %old, %walk ]
  %old = load i32, ptr %p, align 4
  store i32 %carried, ptr %p, align 4
  %p.next = getelementptr inbounds i8, ptr %p, i64 4
  %inside = icmp ule ptr %p.next, %end
  br i1 %inside, label %walk, label %walked
walked:
  store i32 %old, ptr %slot"""
_WALK_DOWN = """
  %top = getelementptr i32, ptr %a, i32 %i
  br label %walk
walk:
  %p = phi ptr [ %top, %loop ], [ %p.next, %walk ]
  %carried = phi i32 [ %x, %loop ], [ %old, %walk ]
  %old = load i32, ptr %p, align 4
  store i32 %carried, ptr %p, align 4
  %p.next = getelementptr i32, ptr %p, i64 -1
  %inside = icmp uge ptr %p.next, %a
  br i1 %inside, label %walk, label %walked
walked:
  store i32 %old, ptr %slot"""
_FAR_END = """
  %far = zext i32 %j to i64
  %end = getelementptr [4294967296 x i8], ptr %a, i64 %far
  %p = getelementptr i32, ptr %a, i32 %i
  %inside = icmp ult ptr %p, %end
  %old = load i32, ptr %p, align 4
  %value = select i1 %inside, i32 %old, i32 %x
  store i32 %value, ptr %slot"""
_EITHER = """
  %odd = trunc i32 %j to i1
  %b.rest = getelementptr i8, ptr %b, i64 4
  %one = select i1 %odd, ptr %a, ptr %b.rest
  %other = select i1 %odd, ptr %b, ptr %a
  %cell = and i32 %i, 3
  %to = getelementptr float, ptr %one, i32 %cell
  store i32 %x, ptr %to, align 4
  %from = getelementptr float, ptr %other, i32 %cell
  %got = load float, ptr %from, align 4
  store float %got, ptr %slot"""
_COPIES = """
  %row = and i32 %i, 3
  %to = getelementptr [3 x i32], ptr %a, i32 %row
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %to, ptr align 1 %data, i64 12, i1 false)
  %shifted = getelementptr i32, ptr %a, i32 %j
  call void @llvm.memmove.p0.p0.i64(ptr align 4 %shifted, ptr align 4 %to, i64 12, i1 false)
  %odd = getelementptr i8, ptr %b, i32 %j
  %byte = trunc i32 %x to i8
  call void @llvm.memset.p0.i64(ptr %odd, i8 %byte, i64 3, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %a, ptr align 4 %b, i64 12, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %slot, ptr align 4 %a, i64 32, i1 false)"""
_GRID = """
  %row = urem i32 %x, 3
  %column = and i32 %j, 3
  %back = sub i32 0, %column
  %to = getelementptr [4 x i32], ptr %a, i32 %row, i32 %column
  store i32 %x, ptr %to, align 4
  %last = getelementptr i8, ptr %a, i64 44
  %from = getelementptr [3 x i32], ptr %last, i32 %back
  %got = load i32, ptr %from, align 4
  store i32 %got, ptr %slot"""


def biased(first_key, is_merged=False, cell="i32"):
    """Writes `a[key - first_key]`, where nothing bounds the key."""
    trip = f"""
  %low = getelementptr {cell}, ptr %a, i64 {-first_key}
  %above = getelementptr {cell}, ptr %a, i64 {1 - first_key}
  %odd = trunc i32 %j to i1
  %either = select i1 %odd, ptr %low, ptr %above
  %wide = zext i32 %i to i64
  %plain = add i64 %wide, {first_key}
  store volatile i64 %plain, ptr %slot
  %key = load volatile i64, ptr %slot
  %to = getelementptr {cell}, ptr {"%either" if is_merged else "%low"}, i64 %key
  %byte = and i32 %x, 255
  %cut = trunc i32 %x to i8
  store {cell} {"%cut" if cell == "i8" else "%byte"}, ptr %to
  %from = getelementptr i32, ptr %a, i32 %j
  %got = load i32, ptr %from, align 4
  store i32 %got, ptr %slot"""
    cleared = "call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 36, i1 false)"
    return shuffling("%a = alloca [9 x i32], align 4", trip, cleared)


_EIGHT = "%a = alloca [8 x i32], align 4"
MOVABLE = {
    "floats": exchanging(FLOAT, FLOAT),
    "doubles": exchanging(DOUBLE, DOUBLE),
    "pointers": exchanging(POINTER, POINTER),
    "halves": exchanging(HALF, HALF),
    "floats read as words": exchanging(FLOAT, WORD),
    "floats read in pairs": exchanging(FLOAT, PAIR),
    "pairs read as floats": exchanging(PAIR, FLOAT),
    "pointers read as words": exchanging(POINTER, WORD),
    "bytes read as longs": exchanging(BYTE, LONG, alignment=8),
    "quads read as halves": exchanging(QUAD, HALF, alignment=16),
    "words read across their edges": exchanging(WORD, ("i24", 3), size=24, alignment=1),
    "a pointer that walks up": shuffling(_EIGHT, _WALK, seeded("%a", 32)),
    "a pointer that walks off the start": shuffling(_EIGHT, _WALK_DOWN, seeded("%a", 32)),
    "an end that is far away": shuffling(_EIGHT, _FAR_END, seeded("%a", 32)),
    "either of two arrays": shuffling(
        "%a = alloca [4 x float], align 4\n%b = alloca [5 x float], align 4",
        _EITHER,
        seeded("%a", 16) + seeded("%b", 20),
    ),
    "copies and fills": shuffling(
        "%a = alloca [12 x i32], align 4\n%b = alloca [3 x i32], align 4",
        _COPIES,
        seeded("%a", 48) + seeded("%b", 12),
    ),
    "keys from twenty million": biased(20_000_000),
    "keys beyond 32 bits": biased(5_000_000_000),
    "such keys to bytes": biased(50_000_000_000, cell="i8"),
    "such keys through either pointer": biased(5_000_000_000, is_merged=True),
    "two dimensions": shuffling("%a = alloca [12 x i32], align 4", _GRID, seeded("%a", 48)),
}

_INDEXED = "%p = getelementptr i32, ptr %a, i32 %i\nstore i32 %x, ptr %p, align 4\n"
ESCAPING = {
    name: shuffling(_EIGHT, _INDEXED + use, outside="declare void @elsewhere(ptr)")
    for name, use in {
        "call": "call void @elsewhere(ptr %p)",
        "stored": "store ptr %p, ptr %slot",
        "as an integer": "%n = ptrtoint ptr %p to i64\nstore i64 %n, ptr %slot",
        "compared with another": "%same = icmp eq ptr %p, %in\nstore i1 %same, ptr %slot",
        "merged": "%c = trunc i32 %j to i1\n%q = select i1 %c, ptr %p, ptr %in\nstore i32 1, ptr %q",
        "volatile": "%v = load volatile i32, ptr %p",
        "run-time length": "call void @llvm.memcpy.p0.p0.i32(ptr %slot, ptr %a, i32 %j, i1 false)",
    }.items()
}


def with_products(flag, reader):
    """Stores a product, which `reader` then adds to something, or divides."""
    trip = f"""
  %f = sitofp i32 %x to float
  %product = fmul {flag} float %f, %f
  %negated = fneg float %product
  %to = getelementptr float, ptr %a, i32 %i
  store float %negated, ptr %to, align 4
  %bits = load i32, ptr %a, align 4
  %got = bitcast i32 %bits to float
  %result = {reader} {flag} float %got, %f
  store float %result, ptr %slot"""
    return shuffling(_EIGHT, trip, "store i32 0, ptr %a, align 4")
