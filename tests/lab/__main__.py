"""The command line: `python -m tests.lab up`, `record` and `hangs`."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from . import hangs, machine, recorder, sandbox
from .cluster import API_PORT, Cluster
from .node import Node


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.lab")
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser("up", help="run a cluster until SIGTERM")
    up.add_argument("machines", nargs="+", type=Path, metavar="MACHINE.json")
    up.add_argument("--dir", type=Path, required=True, help="a new or empty folder")
    up.add_argument("--controller-manager", action="store_true")
    up.add_argument("--scheduler", action="store_true")
    up.add_argument("--expose", type=int, action="append", default=[], metavar="PORT")
    record = commands.add_parser("record", help="record admission decisions")
    record.add_argument("--cases", type=int, required=True)
    record.add_argument("--shapes", type=Path, default=Path(__file__).with_name("shapes.json"))
    hanging = commands.add_parser("hangs", help="record which requests hang a kubelet")
    hanging.add_argument("--machines", type=int, required=True)
    for each in (record, hanging):
        each.set_defaults(expose=[])
        each.add_argument("--seed", type=int, required=True)
        each.add_argument("--out", type=Path, required=True)
        each.add_argument("--jobs", type=int, default=6, help="kubelets at a time")
        each.add_argument("--dir", type=Path, help="a new or empty folder to work in")
    return parser.parse_args()


def up(options: argparse.Namespace, port: int) -> None:
    machines = {path: machine.load(path) for path in options.machines}
    cluster = Cluster(options.dir, options.controller_manager, options.scheduler)
    nodes = {path: Node(cluster, described) for path, described in machines.items()}
    for node in nodes.values():
        node.wait_ready()
    cluster.write_kubeconfig(options.dir / "kubeconfig", port)
    print(f"ready: {options.dir / 'kubeconfig'}", flush=True)
    while True:
        time.sleep(1)
        for process in (*cluster.processes, *(node.kubelet for node in nodes.values())):
            process.check()
        for path, node in nodes.items():
            try:
                devices = machine.load(path).devices
            except (OSError, ValueError):  # caught in the middle of an edit
                continue
            if not devices.items() <= node.machine.devices.items():
                node.advertise(devices)


def main() -> int:
    options = parse()
    if not sandbox.inside():
        if options.dir:
            return sandbox.launch(sys.argv[1:], options.dir, options.expose)
        with tempfile.TemporaryDirectory(prefix="lab-") as folder:
            return sandbox.launch([*sys.argv[1:], "--dir", folder], Path(folder))
    options.dir = options.dir.resolve()
    try:
        port = sandbox.enter(API_PORT, options.dir, options.expose)
        if options.command == "up":
            up(options, port)
        elif options.command == "hangs":
            cluster = Cluster(options.dir)
            hangs.record(cluster, options.seed, options.machines, options.jobs, options.out)
        else:
            recorder.record(
                Cluster(options.dir),
                options.shapes,
                options.seed,
                options.cases,
                options.jobs,
                options.out,
            )
    except (Exception, SystemExit):
        traceback.print_exc()
        os._exit(1)  # server threads would hold up an ordinary exit
    os._exit(0)


if __name__ == "__main__":
    sys.exit(main())
