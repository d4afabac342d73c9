"""A checksum of device memory, computed where it lies: copying every candidate's output back is too slow.

Each word is mixed with its position by a bijection and the results are summed, so two buffers that
differ in one word never agree, and any others do once in 2**64.
"""

import struct

from regfuse.runtime.cuda.driver import STREAM, Driver
from regfuse.runtime.cuda.kernel import LoadedKernel
from regfuse.runtime.invocation import Invocation

_WORD_BYTES = 8
_PTX = b"""
.version 6.3
.target sm_75
.address_size 64
.visible .entry checksum(.param .u64 data, .param .u64 words, .param .u64 total) {
    .reg .pred done;
    .reg .u32 block, thread;
    .reg .u64 base, count, out, index, address, word, salt, shifted, sum;
    ld.param.u64 base, [data];
    ld.param.u64 count, [words];
    ld.param.u64 out, [total];
    mov.u32 block, %ctaid.x;
    mov.u32 thread, %tid.x;
    mad.lo.u32 thread, block, 256, thread;
    cvt.u64.u32 index, thread;
    mov.u64 sum, 0;
next:
    setp.ge.u64 done, index, count;
    @done bra finish;
    mad.lo.u64 address, index, 8, base;
    ld.global.u64 word, [address];
    mul.lo.u64 salt, index, 0x9E3779B97F4A7C15;
    add.u64 word, word, salt;
    shr.u64 shifted, word, 30;
    xor.b64 word, word, shifted;
    mul.lo.u64 word, word, 0xBF58476D1CE4E5B9;
    shr.u64 shifted, word, 27;
    xor.b64 word, word, shifted;
    mul.lo.u64 word, word, 0x94D049BB133111EB;
    shr.u64 shifted, word, 31;
    xor.b64 word, word, shifted;
    add.u64 sum, sum, word;
    add.u64 index, index, 65536;
    bra next;
finish:
    red.global.add.u64 [out], sum;
    ret;
}
"""


class Checksum:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._total = int(driver.call("cuMemAlloc", _WORD_BYTES))
        driver.defer("cuMemFree", self._total)
        shape = Invocation("checksum", (256, 1, 1), (256, 1, 1), 0, (bytes(_WORD_BYTES),) * 3)
        self._kernel = LoadedKernel(driver, _PTX, shape, {})

    def __call__(self, address: int, size: int) -> bytes:
        words = 0 if address % _WORD_BYTES else size // _WORD_BYTES
        rest = address + words * _WORD_BYTES, size - words * _WORD_BYTES
        self._kernel.set_arguments([struct.pack("<Q", number) for number in (address, words, self._total)])
        self._driver.call("cuMemsetD8Async", self._total, 0, _WORD_BYTES, STREAM)
        self._kernel.launch()
        return bytes(self._driver.download(self._total, _WORD_BYTES) + self._driver.download(*rest))
