"""A seccomp program that allows only some families of socket. Landlock alone cannot."""

import errno
import platform
import struct
from collections.abc import Collection

AF_UNIX, AF_INET, AF_INET6, AF_NETLINK = 1, 2, 10, 16

# The audit number of each architecture, and its numbers for socket() and socketpair().
_MACHINES = {
    "x86_64": (0xC000003E, 41, 53),
    "aarch64": (0xC00000B7, 198, 199),
    "riscv64": (0xC00000F3, 198, 199),
}
_IO_URING_SETUP = 425  # a ring can open sockets without calling socket()
_X32_CALLS = 0x40000000
_SOCK_STREAM, _SOCK_SEQPACKET, _SOCK_TYPE_MASK = 1, 5, 0xF

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def socket_filter(families: Collection[int]) -> bytes:
    """The program, or nothing on an architecture that is not known here."""
    if platform.machine() not in _MACHINES:
        return b""
    architecture, socket, socketpair = _MACHINES[platform.machine()]
    allow = _step(_RETURN, _ALLOW)
    absent = _step(_RETURN, _FAIL | errno.ENOSYS)
    unreachable = _step(_RETURN, _FAIL | errno.ENETUNREACH)

    def allow_only(values: Collection[int]) -> bytes:
        return b"".join(_when(_IF_EQUAL, value, allow) for value in values) + unreachable

    by_family = _step(_LOAD, _FIRST_ARGUMENT) + allow_only(families)
    # One of a pair of datagram sockets can still send to any address.
    by_type = _step(_LOAD, _SECOND_ARGUMENT) + _step(_AND, _SOCK_TYPE_MASK)
    by_type += allow_only([_SOCK_STREAM, _SOCK_SEQPACKET])
    by_call = [
        _step(_LOAD, _NUMBER),
        _when(_IF_AT_LEAST, _X32_CALLS, absent),
        _when(_IF_EQUAL, _IO_URING_SETUP, absent),
        _when(_IF_EQUAL, socket, by_family),
        _when(_IF_EQUAL, socketpair, allow if AF_UNIX in families else by_type),
        allow,
    ]
    return _step(_LOAD, _ARCHITECTURE) + _when(_IF_EQUAL, architecture, b"".join(by_call)) + absent


def _step(code: int, value: int, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, 0, skip_if_false, value)


def _when(test: int, value: int, steps: bytes) -> bytes:
    return _step(test, value, len(steps) // 8) + steps
