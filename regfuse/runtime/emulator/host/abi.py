"""The numbers that generated code, the runtime's IR and its Python side must agree on."""

from enum import IntEnum

MAX_THREADS = 1024
STACK_BYTES = 1 << 20  # twice the local memory that a GPU thread can have
STACK_STEP = 2 * STACK_BYTES  # the lower half of each step is a guard
RECORD_BYTES = 576  # what an AMD kernel can read of its launch
LOCAL_RECORD_BYTES = 32  # what the runtime keeps for each local variable of PTX
BARRIERS = 16  # a meeting's operation below this is the barrier of that number


class FaultCode(IntEnum):
    """Why generated code stopped a run."""

    SIGNAL = 1  # details: its number, the address
    TRAP = 2
    ASSERTION = 3  # details: the addresses of the condition's text and the file's name, the line
    UNREACHABLE = 4
    DEADLOCK = 5
    NOT_A_MEMBER = 6  # detail: the mask
    NO_SUCH_BARRIER = 7  # detail: its number
    BROKEN_PROMISE = 8  # details: the tag's index, the value
    DIVERGENT_WAVE = 9  # a deadlock in which lanes wait for the rest of their wave
    MISALIGNED = 10  # detail: the size of the access
    WRONG_SPACE = 11  # detail: the address
    OUTSIDE_LOCAL = 12  # details: the offset, the variable's size
    STACK_OVERFLOW = 13
    NO_SUCH_TARGET = 14  # of an indirect branch or call


class Geometry(IntEnum):
    """Where each part starts in the runtime's array of that name."""

    NTID = 0
    CTAID = 3
    NCTAID = 6
    DYNAMIC_SHARED_BYTES = 9
