"""Launches of hashcat's `_loop` kernels, which run some rounds of a slow hash on each thread's own state.

They all take the same 25 pointers, of which they use four.
"""

import numpy as np

from bench.launches.spec import (
    Argument,
    LaunchFactory,
    LaunchSpec,
    Size,
    blocks_for,
    by_size,
    generator,
    uniform,
    zeros,
)

_POINTERS = 25
_PASSWORDS, _STATES, _SALT, _PARAMETERS = 0, 4, 17, 24
_TEXT_BYTES = 8  # in each password, and in the salt


def _loop(threads: int, block: int, rounds: int, states: Argument) -> LaunchSpec:
    passwords = np.zeros((threads, 65), np.uint32)  # 64 words of text, and its length
    passwords[:, : _TEXT_BYTES // 4] = generator(0).integers(1, 1 << 30, (threads, _TEXT_BYTES // 4))
    passwords[:, 64] = _TEXT_BYTES
    salt = np.zeros(1024, np.uint32)
    salt[128] = _TEXT_BYTES
    parameters = np.zeros(64, np.uint32)
    parameters[5], parameters[14] = rounds, threads
    used: dict[int, Argument] = {_PASSWORDS: passwords, _STATES: states, _SALT: salt, _PARAMETERS: parameters}
    return LaunchSpec(
        grid=blocks_for(threads, block),
        block=block,
        arguments=[used.get(position, zeros("u32", 1024)) for position in range(_POINTERS)],
    )


def iterated_md5(size: Size) -> LaunchSpec:
    threads = 256 * by_size(size, 1, 2048, 1320)
    return _loop(threads, block=256, rounds=200, states=zeros("u32", threads, 4))


def _random_states(threads: int, size: int) -> Argument:
    return uniform("u32", threads, size // 4, high=2**32 - 1)


def sha512_crypt(size: Size) -> LaunchSpec:
    threads = 256 * by_size(size, 1, 512, 792)
    return _loop(threads, block=256, rounds=42, states=_random_states(threads, 672))  # its pattern's period


def bcrypt(size: Size) -> LaunchSpec:
    block = 11  # compiled in: that many S-boxes fit in shared memory
    threads = block * by_size(size, 2, 1320, 1980)
    return _loop(threads, block=block, rounds=4, states=_random_states(threads, 4240))


def rar3(size: Size) -> LaunchSpec:
    block, threads = by_size(size, (32, 32), (256, 256 * 512), (256, 256 * 792))
    return _loop(threads, block=block, rounds=16384, states=_random_states(threads, 340))  # always so many


LAUNCHES: dict[str, LaunchFactory] = {
    "hashcat/m00400_loop": iterated_md5,
    "hashcat/m00500_loop": iterated_md5,
    "hashcat/m01800_loop": sha512_crypt,
    "hashcat/m03200_loop": bcrypt,
    "hashcat/m12500_loop": rar3,
}
