"""Which process holds a run, and whether it is still there."""

import json
import os
import socket

import psutil


def this_process() -> str:
    return json.dumps([_machine(), os.getpid(), psutil.Process().create_time()])


def is_gone(owner: str) -> bool:
    """True only when that is certain. A process on another machine is judged by its lease."""
    machine, pid, started = json.loads(owner)
    if machine != _machine():
        return False
    try:
        process = psutil.Process(pid)
        # Start times move a little when the clock is set; a reused number is further off.
        reused = bool(abs(process.create_time() - started) > 5)
        return reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False


def _machine() -> str:
    # Containers can share a host name and a store while numbering processes differently.
    try:
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()
