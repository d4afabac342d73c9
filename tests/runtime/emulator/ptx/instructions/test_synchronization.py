"""Barriers and warp operations, against models written from the PTX manual."""

import functools
import operator
import random

import pytest

from tests.runtime.emulator.kernels import JUNK, apply, run

TILE = "@tile = addrspace(3) global [1024 x i32] undef"
FULL = 2**32 - 1


def exit_unless(condition):
    return f"%stays = {condition}\nbr i1 %stays, label %go_on, label %leave\nleave:\nret void\ngo_on:\n"


@pytest.mark.parametrize("threads", [1, 33, 1024])
@pytest.mark.parametrize(
    "barrier",
    [
        "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
        "call void @llvm.nvvm.barrier.cta.sync.all(i32 15)",
        'call void asm sideeffect "bar.sync 0;", "~{memory}"()',
    ],
)
def test_barriers_in_a_device_function_order_a_rotation(workers, barrier, threads):
    outside = f"""{TILE}
    define i32 @take_from_next(i32 %t, i32 %value) noinline {{
      %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
      store i32 %value, ptr addrspace(3) %own
      {barrier}
      %after = add i32 %t, 1
      %next = urem i32 %after, {threads}
      %other = getelementptr i32, ptr addrspace(3) @tile, i32 %next
      %taken = load i32, ptr addrspace(3) %other
      {barrier}
      ret i32 %taken
    }}"""
    body = """%once = call i32 @take_from_next(i32 %t, i32 %t)
              %twice = call i32 @take_from_next(i32 %t, i32 %once)
              store i32 %twice, ptr %slot"""
    assert run(workers, body, outside, threads=threads, blocks=2) == [
        (t + 2) % threads for t in range(threads)
    ]


@pytest.mark.parametrize("limit", [0, 40, 70])
@pytest.mark.parametrize(
    ("name", "type_", "model"), [("popc", "i32", sum), ("and", "i1", all), ("or", "i1", any)]
)
def test_barrier_reductions_leave_out_threads_that_exited(workers, name, type_, model, limit):
    body = exit_unless("icmp ult i32 %t, 70")
    body += f"""%vote = icmp ult i32 %t, {limit}
      %earlier = call i32 @llvm.nvvm.barrier.cta.red.popc.all(i32 0, i1 true)
      %result = call {type_} @llvm.nvvm.barrier.cta.red.{name}.aligned.all(i32 0, i1 %vote)
      %word = {"zext" if type_ == "i1" else "bitcast"} {type_} %result to i32
      store i32 %word, ptr %slot"""
    assert run(workers, body, threads=128) == [model(t < limit for t in range(70))] * 70 + [0] * 58


def test_a_producer_arrives_without_waiting_and_an_idle_warp_is_not_counted(workers):
    body = """
      %lane = and i32 %t, 31
      %cell = getelementptr i32, ptr addrspace(3) @tile, i32 %lane
      %warp = lshr i32 %t, 5
      switch i32 %warp, label %join [ i32 0, label %consume  i32 2, label %produce ]
    produce:
      store i32 %t, ptr addrspace(3) %cell
      call void @llvm.nvvm.barrier.cta.arrive.aligned.count(i32 1, i32 64)
      br label %join
    consume:
      call void @llvm.nvvm.barrier.cta.sync.aligned.count(i32 1, i32 64)
      %got = load i32, ptr addrspace(3) %cell
      store i32 %got, ptr %slot
      br label %join
    join:
      call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"""
    assert run(workers, body, TILE, threads=96, words=32) == list(range(64, 96))


def test_a_spin_loop_lets_a_later_warp_run(workers):
    body = """
      %is_last = icmp eq i32 %t, 63
      br i1 %is_last, label %signal, label %spin
    signal:
      store atomic i32 9, ptr @flag release, align 4
      br label %spin
    spin:
      %seen = load volatile i32, ptr @flag
      %is_set = icmp ne i32 %seen, 0
      br i1 %is_set, label %done, label %spin
    done:
      store i32 %seen, ptr %slot"""
    assert run(workers, body, "@flag = global i32 0", threads=64) == [9] * 64


def test_exit_ends_a_thread_from_inside_a_call(workers):
    outside = "define void @quit() {\ncall void @llvm.nvvm.exit()\nunreachable }"
    assert (
        run(workers, "store i32 1, ptr %slot\ncall void @quit()\nstore i32 2, ptr %slot", outside) == [1] * 32
    )


def groups_of(threads, rng):
    """For each thread, a mask that it shares with a random part of its warp, and who is present in that."""
    team = [rng.randrange(3) if 32 <= t < 64 else 0 for t in range(-(-threads // 32) * 32)]
    named = [[u for u in range(t - t % 32, t - t % 32 + 32) if team[u] == team[t]] for t in range(threads)]
    return [mask_of(each) for each in named], [[u for u in each if u < threads] for each in named]


def mask_of(threads):
    return sum(1 << t % 32 for t in threads)


def shuffle_source(mode, lane, b, c):
    b, clamp, segment = b & 31, c & 31, c >> 8 & 31
    highest, lowest = lane & segment | clamp & ~segment, lane & segment
    source = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": lowest | b & ~segment}[mode]
    in_range = source >= highest if mode == "up" else source <= highest
    return (source if in_range else lane), in_range


@pytest.mark.parametrize("form", ["i32", "f32", "i32p", "f32p"])
@pytest.mark.parametrize("mode", ["up", "down", "bfly", "idx"])
def test_shuffles(workers, mode, form):
    rng, threads, type_ = random.Random(mode), 250, "i32" if form[0] == "i" else "float"
    masks, present = groups_of(threads, rng)
    usual = [(32 - width) << 8 | (0 if mode == "up" else 31) for width in (2, 8, 16, 32)]
    rows = [
        (mask, rng.getrandbits(32), rng.randrange(40), rng.choice([*usual, rng.getrandbits(16)]))
        for mask in masks
    ]
    shuffle = f"@llvm.nvvm.shfl.sync.{mode}.{form}(i32 %a, {type_} %b, i32 %c, i32 %d)"
    sources = [shuffle_source(mode, t % 32, *rows[t][2:]) for t in range(threads)]
    origins = [t - t % 32 + lane for t, (lane, _) in enumerate(sources)]
    expected = [rows[origin][1] if origin in present[t] else JUNK for t, origin in enumerate(origins)]
    body = f"%r = call {type_} {shuffle}"
    if form.endswith("p"):
        body = f"""%both = call {{ {type_}, i1 }} {shuffle}
                   %value = extractvalue {{ {type_}, i1 }} %both, 0
                   %in_range = extractvalue {{ {type_}, i1 }} %both, 1
                   %r = select i1 %in_range, {type_} %value, {type_} zeroinitializer"""
        expected = [value * in_range for value, (_, in_range) in zip(expected, sources, strict=True)]
    assert apply(workers, body, type_, ["i32", type_, "i32", "i32"], rows) == expected


def vote(mode):
    return f"""%vote = trunc i32 %b to i1
               %result = call i1 @llvm.nvvm.vote.{mode}.sync(i32 %a, i1 %vote)
               %r = zext i1 %result to i32"""


def redux(name):
    return f"%r = call i32 @llvm.nvvm.redux.sync.{name}(i32 %b, i32 %a)"


def signed(word):
    return word - (word >> 31 << 32)


# Each model takes the thread's own value and those of its group, by thread.
COLLECTIVES = {
    "all": (vote("all"), lambda own, group: all(value & 1 for value in group.values())),
    "any": (vote("any"), lambda own, group: any(value & 1 for value in group.values())),
    "uni": (vote("uni"), lambda own, group: len({value & 1 for value in group.values()}) == 1),
    "ballot": (
        "%vote = trunc i32 %b to i1\n%r = call i32 @llvm.nvvm.vote.ballot.sync(i32 %a, i1 %vote)",
        lambda own, group: mask_of(t for t in group if group[t] & 1),
    ),
    "match.any": (
        "%low = zext i32 %b to i64\n%high = shl i64 %low, 32\n"
        "%r = call i32 @llvm.nvvm.match.any.sync.i64(i32 %a, i64 %high)",
        lambda own, group: mask_of(t for t in group if group[t] == own),
    ),
    "match.all": (
        "%both = call { i32, i1 } @llvm.nvvm.match.all.sync.i32p(i32 %a, i32 %b)\n"
        "%r = extractvalue { i32, i1 } %both, 0",
        lambda own, group: mask_of(group) * (len(set(group.values())) == 1),
    ),
    "elect": (
        "%both = call { i32, i1 } @llvm.nvvm.elect.sync(i32 %a)\n%r = extractvalue { i32, i1 } %both, 0",
        lambda own, group: min(group) % 32,
    ),
    "add": (redux("add"), lambda own, group: sum(group.values()) & FULL),
    "min": (redux("min"), lambda own, group: min(group.values(), key=signed)),
    "max": (redux("max"), lambda own, group: max(group.values(), key=signed)),
    "umin": (redux("umin"), lambda own, group: min(group.values())),
    "umax": (redux("umax"), lambda own, group: max(group.values())),
    "and": (redux("and"), lambda own, group: functools.reduce(operator.and_, group.values())),
    "or": (redux("or"), lambda own, group: functools.reduce(operator.or_, group.values())),
    "xor": (redux("xor"), lambda own, group: functools.reduce(operator.xor, group.values())),
}


@pytest.mark.parametrize("name", COLLECTIVES)
def test_votes_matches_and_reductions_with_partial_masks_and_warps(workers, name):
    (body, model), rng, threads = COLLECTIVES[name], random.Random(name), 150
    masks, present = groups_of(threads, rng)
    values = [
        {2: 7, 3: 8}.get(t // 32) or rng.choice([6, 23, 0x8000_0017, 0xF000_0004]) for t in range(threads)
    ]
    expected = [model(values[t], {u: values[u] for u in present[t]}) for t in range(threads)]
    assert apply(workers, body, "i32", ["i32", "i32"], list(zip(masks, values, strict=True))) == expected


def test_a_ballot_does_not_wait_for_lanes_that_exit_later(workers):
    body = exit_unless("icmp ult i32 %t, 5")
    body += "%all = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 true)\nstore i32 %all, ptr %slot"
    assert run(workers, body) == [31] * 5 + [0] * 27
