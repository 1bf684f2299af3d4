"""The system calls by which a process gives up its rights just before it becomes the command.

Like the supervisor, this runs in a bare interpreter. `backends.py` decides what to give up.
"""

import ctypes
import errno
import os
import stat
import struct

# Landlock's rights over files, from <linux/landlock.h>.
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 1 << 1, 1 << 2, 1 << 3
MAKE_DEVICE = 1 << 6 | 1 << 11
REFER, TRUNCATE, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16
FIRST_RIGHTS = (1 << 13) - 1
SCOPE_ABSTRACT_SOCKETS, SCOPE_SIGNALS = 1, 2
_FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_SLAVE = 1, 1 << 5, 1 << 12, 1 << 14, 1 << 19
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 22, 38
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_CAP_DAC_OVERRIDE, _CAP_FOWNER = 1 << 1, 1 << 3


def landlock_version() -> int:
    """The kernel's Landlock ABI, or 0 if it has none."""
    try:
        return _call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


def confine(
    *,
    covers: list[tuple[str, str]],
    own_network: bool,
    handled: int,
    scoped: int,
    rules: list[tuple[str, int]],
    seccomp: bytes,
) -> None:
    if covers or own_network:
        _unshare((_NEW_MOUNTS if covers else 0) | (_NEW_NETWORK if own_network else 0))
    if covers:
        _cover(covers)
    if own_network:
        _start_loopback()
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if handled:
        _landlock(handled, scoped, rules)
    _drop_capabilities()
    if seccomp:
        program = ctypes.create_string_buffer(seccomp)
        header = struct.pack("HP", len(seccomp) // 8, ctypes.addressof(program))
        _call("prctl", _PR_SET_SECCOMP, 2, header, 0, 0)


def _unshare(flags: int) -> None:
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", flags)
    except PermissionError:
        _call("unshare", flags | _NEW_USER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "wb") as file:
                file.write(text.encode())


def _cover(covers: list[tuple[str, str]]) -> None:
    _call("mount", None, b"/", None, _MS_REC | _MS_SLAVE, None)  # or the host would see them too
    for path, cover in covers:
        if os.path.isdir(path):
            _call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", _MS_RDONLY, None)
        elif os.path.exists(path):
            _call("mount", os.fsencode(cover), os.fsencode(path), None, _MS_BIND, None)
            locked = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            flags = _MS_REMOUNT | _MS_BIND | _MS_RDONLY | locked
            _call("mount", None, os.fsencode(path), None, flags, None)


def _start_loopback() -> None:
    handle = _call("socket", 2, 2, 0)  # AF_INET, SOCK_DGRAM
    _call("ioctl", handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    os.close(handle)


def _landlock(handled: int, scoped: int, rules: list[tuple[str, int]]) -> None:
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("QQQ", handled, 0, scoped), 24, 0)
    for path, rights in rules:
        try:
            # A rule on a link grants nothing, and its target has a rule of its own or is hidden.
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            continue
        fitting = handled if stat.S_ISDIR(os.fstat(handle).st_mode) else handled & _FILE_RIGHTS
        try:
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & fitting, handle), 0)
        except OSError as error:
            if error.errno != errno.EBADFD:  # a kernel object, such as a namespace, takes no rule
                raise
        os.close(handle)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _drop_capabilities() -> None:
    """Root keeps only its way past file modes: in a container, the files are often not its own."""
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    held = ctypes.create_string_buffer(24)
    _call("capget", header, held)
    kept = struct.unpack("6I", held.raw)[1] & (_CAP_DAC_OVERRIDE | _CAP_FOWNER)
    kept = kept if os.geteuid() == 0 else 0
    _call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def _call(name: str, *arguments: object) -> int:
    widened = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), name)(*widened)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result
