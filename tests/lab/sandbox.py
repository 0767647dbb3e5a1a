"""Runs the lab in namespaces of its own, reachable through one loopback port."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

# Lives on the loopback device of the lab's private network: the API server will not proxy
# to a node whose address is in 127.0.0.0/8.
ADDRESS = "192.0.2.1"
LISTENER = "LAB_LISTENER_FD"
SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1
UNSHARE = (
    "unshare --user --map-root-user --mount --pid --net --uts --ipc --cgroup"
    " --fork --kill-child --mount-proc"
)


def inside() -> bool:
    return LISTENER in os.environ and os.getpid() == 1


def launch(arguments: list[str], folder: Path, exposed: Sequence[int] = ()) -> int:
    """Run the lab's command line confined; empty the folder when it ends or on SIGTERM."""
    existed = folder.exists()
    if existed and any(folder.iterdir()):
        raise SystemExit(f"{folder} is not empty")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        for port in exposed:
            door = socket.create_server(_door(folder, port), family=socket.AF_UNIX)
            _start_relay(door, ("127.0.0.1", port))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            child = subprocess.Popen(
                [*UNSHARE.split(), sys.executable, "-m", "tests.lab", *arguments],
                env=os.environ | {LISTENER: str(listener.fileno()), "GRPC_VERBOSITY": "NONE"},
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                start_new_session=True,
            )
        lifeline = child.stdin
        assert lifeline is not None
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: lifeline.close())
        return child.wait()
    finally:
        for entry in folder.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        if not existed:
            folder.rmdir()


def enter(api_port: int, folder: Path, exposed: Sequence[int] = ()) -> int:
    """Set up the private network. Returns the outside port that leads to api_port."""
    _bring_up_loopback()
    listener = socket.socket(fileno=int(os.environ[LISTENER]))
    _start_relay(listener, ("127.0.0.1", api_port))
    for port in exposed:
        _start_relay(socket.create_server(("127.0.0.1", port)), _door(folder, port))
    threading.Thread(target=_exit_with_launcher, daemon=True).start()
    return int(listener.getsockname()[1])


def _bring_up_loopback() -> None:
    address = struct.pack("16sH2x4s16x", b"lo:lab", socket.AF_INET, socket.inet_aton(ADDRESS))
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        fcntl.ioctl(control, SIOCSIFADDR, address)


def _exit_with_launcher() -> None:
    # This is process 1 of the namespace, so the kernel ends all the others with it.
    os.read(0, 1)
    os._exit(0)


def _door(folder: Path, port: int) -> str:
    """The unix socket that carries one exposed port across the network namespaces."""
    return str(folder / f"port-{port}.sock")


def _start_relay(listener: socket.socket, target: str | tuple[str, int]) -> None:
    threading.Thread(target=_relay, args=(listener, target), daemon=True).start()


def _relay(listener: socket.socket, target: str | tuple[str, int]) -> None:
    while True:
        caller, _ = listener.accept()
        callee = socket.socket(socket.AF_UNIX if isinstance(target, str) else socket.AF_INET)
        try:
            callee.connect(target)
        except OSError:
            caller.close()
            callee.close()
            continue
        for source, sink in ((caller, callee), (callee, caller)):
            if sink.family == socket.AF_INET:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_pump, args=(source, sink), daemon=True).start()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
