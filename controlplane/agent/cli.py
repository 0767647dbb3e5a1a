"""The `slotboard-agent` command."""

import argparse
import base64
import logging
import math
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import msgspec

from controlplane import kube
from controlplane.agent.cluster import NodeApi
from controlplane.agent.dump import node_dump
from controlplane.agent.kubelet_config import ConfigFiles
from controlplane.agent.publisher import Pace, Publisher
from controlplane.agent.reader import NodeReader, Places
from controlplane.kube.credentials import pem
from controlplane.kube.kubeconfig import Server, Target, read_file, resolve

log = logging.getLogger(__name__)

MIN_INTERVAL = 0.05  # All of PodResources' clients share 100 calls a second.


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        return int(options.run(options))
    except kube.KubeconfigError as error:
        print(f"slotboard-agent: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 0 if options.run is _run else 130


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)

    def path(flag: str, metavar: str, meaning: str, default: str | None = None) -> None:
        meaning += f" (default: {default})" if default else ""
        shared.add_argument(flag, type=Path, metavar=metavar, default=default, help=meaning)

    shared.add_argument(
        "--node", required=True, type=_name, metavar="NAME", help="this node's name in the cluster"
    )
    path("--kubeconfig", "FILE", "how to reach the API server (default: as kubectl, or in-cluster)")
    path("--kubelet-dir", "DIR", "the kubelet's root folder", "/var/lib/kubelet")
    path("--device-plugins-dir", "DIR", "where device plugins are, if not in the kubelet's folder")
    shared.add_argument(
        "--kubelet-address",
        type=ip_address,
        metavar="IP",
        help="this node's address, at which to ask the kubelet for its settings first",
    )
    shared.add_argument(
        "--kubelet-port", type=int, default=10250, metavar="PORT", help="(default: 10250)"
    )
    path("--kubelet-cert", "FILE", "its certificate, if self-signed (default: pki/kubelet.crt)")
    path("--kubelet-config", "FILE", "the kubelet's --config (default: kubeadm's, if present)")
    path("--kubelet-config-dir", "DIR", "the kubelet's --config-dir of drop-ins")
    shared.add_argument(
        "--kubelet-flags",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a file of further kubelet flags, read after kubeadm's; may be repeated",
    )
    path("--sysfs", "DIR", "where sysfs is mounted", "/sys")
    path("--cri-socket", "PATH", "read old Akri's slot annotations from this container runtime")
    shared.add_argument(
        "--interval",
        type=_seconds,
        default=3,
        metavar="SECONDS",
        help="the time between reads (default: 3; more than 10 counts as 10)",
    )

    root = argparse.ArgumentParser(
        allow_abbrev=False,
        prog="slotboard-agent",
        description="Reports who holds a node's devices, CPUs and memory.",
    )
    commands = root.add_subparsers(metavar="COMMAND", required=True)
    for name, run, summary in (
        ("run", _run, "publish the node's report until stopped"),
        ("dump", _dump, "print a node dump, for `slotboard explain`"),
    ):
        command = commands.add_parser(
            name, parents=[shared], help=summary, description=summary, allow_abbrev=False
        )
        command.set_defaults(run=run)
    return root


def _run(options: argparse.Namespace) -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    target = resolve(options.kubeconfig, None)
    api = NodeApi(kube.Client(target), options.node)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.info("Reading node %s.", options.node)
    publisher = Publisher(_reader(options, target), api, Pace.of(options.interval))
    with suppress(KeyboardInterrupt):
        publisher.run()
    publisher.leave()
    return 0


def _dump(options: argparse.Namespace) -> int:
    target = resolve(options.kubeconfig, None) if kube.contexts(options.kubeconfig) else None
    api = NodeApi(kube.Client(target), options.node) if target else None
    dump = node_dump(options.node, _reader(options, target), api)
    print(msgspec.json.encode(dump).decode())
    for problem in dump["problems"]:
        print(f"slotboard-agent: {problem.source}: {problem.message}", file=sys.stderr)
    return 0 if "pod_resources" in dump else 1


def _reader(options: argparse.Namespace, target: Target | None) -> NodeReader:
    root: Path = options.kubelet_dir
    flags = tuple(options.kubelet_flags)
    files = ConfigFiles(root, options.kubelet_config, options.kubelet_config_dir, flags)
    places = Places(
        kubelet_dir=root,
        device_plugins_dir=options.device_plugins_dir or root / "device-plugins",
        sysfs=options.sysfs,
        config_files=files,
        cri_socket=options.cri_socket,
    )
    if not (options.kubelet_address and target):
        return NodeReader(places)
    return NodeReader(places, kube.Client(Target(_kubelet(options, target.server), target.user)))


def _kubelet(options: argparse.Namespace, cluster: Server) -> Server:
    """It gets our token, so it must show a certificate from the cluster's CA, or the node's own."""
    address = options.kubelet_address
    host = f"[{address}]" if address.version == 6 else address
    trusted = pem(cluster.certificate_authority_data, cluster.certificate_authority, "CA")
    own = options.kubelet_cert or options.kubelet_dir / "pki/kubelet.crt"
    has_own = options.kubelet_cert or os.access(own, os.R_OK)
    if has_own:
        trusted += b"\n" + read_file(own, "kubelet's certificate")
    return Server(
        server=f"https://{host}:{options.kubelet_port}",
        certificate_authority_data=base64.b64encode(trusted).decode(),
        # A certificate that a kubelet signed itself names its node, and no address.
        tls_server_name=options.node if has_own else "",
    )


def _name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the name is empty")
    return text.strip()


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= MIN_INTERVAL:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of {MIN_INTERVAL} or more")
    return seconds
