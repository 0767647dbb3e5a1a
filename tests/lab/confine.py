"""Swaps in a synthetic machine, makes the real one read-only, then becomes the kubelet.

Usage, already inside the lab's namespaces: confine.py NODE_DIR KUBELET [ARGUMENT ...]
"""

import ctypes
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUTS = 0x20000, 0x4000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
SYS_MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, READ_ONLY = 442, -100, 0x8000, 1
DEVICES = ("null", "zero", "random", "urandom")

libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def _mount(source: object, target: str, kind: str = "", flags: int = 0) -> None:
    names = (str(source).encode(), target.encode(), kind.encode())
    _check(libc.mount(*names, ctypes.c_ulong(flags), None), target)


def _set_read_only(target: str, on: bool) -> None:
    change = struct.pack("4Q", READ_ONLY if on else 0, 0 if on else READ_ONLY, 0, 0)
    flags, size = AT_RECURSIVE if on else 0, ctypes.c_size_t(len(change))
    _check(libc.syscall(SYS_MOUNT_SETATTR, AT_FDCWD, target.encode(), flags, change, size), target)


def confine(node: Path) -> None:
    """Any step that fails raises, so a kubelet never starts half confined."""
    if Path("/proc/self/uid_map").read_text().split()[2] != "1":
        raise SystemExit("refusing to start a kubelet outside the lab's user namespace")
    _check(libc.unshare(CLONE_NEWNS | CLONE_NEWUTS), "unshare")
    _mount("none", "/", flags=MS_REC | MS_PRIVATE)
    socket.sethostname(node.name)

    _mount(node / "sys", "/sys", flags=MS_BIND)
    _mount("none", "/sys/fs/cgroup", "cgroup2")
    for name in ("cpuinfo", "meminfo", "sys"):
        _mount(node / "proc" / name, f"/proc/{name}", flags=MS_BIND)
    (node / "dev").mkdir(exist_ok=True)
    for name in DEVICES:
        (node / "dev" / name).touch()
        _mount(f"/dev/{name}", str(node / "dev" / name), flags=MS_BIND)
    _mount(node / "dev", "/dev", flags=MS_BIND | MS_REC)
    _set_read_only("/", True)

    for scratch in ("/run", "/var/lib", "/var/log"):
        _mount("none", scratch, "tmpfs")
    Path("/var/lib/kubelet").mkdir()
    _mount(node / "kubelet", "/var/lib/kubelet", flags=MS_BIND)
    _set_read_only("/var/lib/kubelet", False)


if __name__ == "__main__":
    confine(Path(sys.argv[1]))
    os.execv(sys.argv[2], sys.argv[2:])
