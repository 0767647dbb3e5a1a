"""`slotboard serve`: the dashboard, the API and the sync in one process."""

import argparse
import gc
import os
from pathlib import Path

from django.conf import settings

from controlplane import kube
from controlplane.cli import CommandError
from controlplane.datadir import DEMO_FOLDER
from controlplane.runtime import hooks, startup, web


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kubeconfig",
        type=lambda text: Path(text).expanduser().absolute(),
        metavar="F",
        help="default: as kubectl finds it, or the pod's service account",
    )
    parser.add_argument(
        "--context",
        action="append",
        type=str.strip,
        default=[],
        metavar="C",
        help="a context to sync; repeat it for more (default: the current one)",
    )
    parser.add_argument(
        "--demo",
        action=argparse.BooleanOptionalAction,
        help="show simulated clusters, and contact nothing (default: if there is no kubeconfig)",
    )
    startup.add_data_dir(parser)
    parser.add_argument(
        "--bind",
        type=web.address,
        default="127.0.0.1:8000",
        metavar="HOST:PORT",
        help="default: %(default)s",
    )
    parser.add_argument(
        "--allow-writes",
        action="store_true",
        help="let repairs, bindings and the extender write to these contexts' clusters",
    )
    hooks.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    contexts = _contexts(options)
    demo = not contexts if options.demo is None else options.demo
    listener = web.listen(options.bind)
    at = web.Address(options.bind.host, listener.getsockname()[1])
    hook_server = hooks.from_options(options)
    _allow_host(at)
    startup.start_django(options.data_dir / DEMO_FOLDER if demo else options.data_dir)
    startup.migrate()

    from controlplane.asgi import application
    from controlplane.demo import register_demo
    from controlplane.runtime import workers
    from controlplane.runtime.contexts import adopt
    from controlplane.tasks.sync import restart_sync
    from frontend.accounts.links import first_sign_in_path

    with startup.database():
        if demo:
            clusters = register_demo()
        else:
            clusters = adopt(options.kubeconfig, contexts, allow_writes=options.allow_writes)
    servers = [web.Server(application, listener), *filter(None, [hook_server])]
    gc.freeze()  # What is loaded by now lives for ever; collections need not visit it.
    with workers.embedded():
        restart_sync()
        url = (
            settings.PUBLIC_URL
            or f"http://{at._replace(host='localhost') if at.everywhere else at}"
        )
        names = ", ".join(cluster.name for cluster in clusters) or "added by administrators"
        print(f"Slotboard is at {url}/, with its data in {settings.DATA_DIR}.")
        print(f"{'Demo clusters (simulated)' if demo else 'Clusters'}: {names}.")
        print(f"Sign in: {url}{first_sign_in_path()}", flush=True)
        web.serve(servers)
    return 0


def _contexts(options: argparse.Namespace) -> list[str]:
    """The contexts to sync, each checked as far as files can tell. None without a kubeconfig."""
    if options.demo:
        if options.kubeconfig or options.context:
            raise CommandError("The demo never mixes with real clusters: leave out --demo.")
        return []
    try:
        found = kube.contexts(options.kubeconfig)
        if found is None and not options.context:
            return []
        names = list(dict.fromkeys(options.context or [found.current if found else ""]))
        for name in names:
            kube.connect(options.kubeconfig, name or None).close()
    except kube.KubeconfigError as error:
        raise CommandError(error.message) from None
    return names


def _allow_host(at: web.Address) -> None:
    """Answer to the address given; on all addresses, to any name unless settings name some."""
    named = os.environ.get("SLOTBOARD_ALLOWED_HOSTS", "")
    if not at.everywhere:
        os.environ["SLOTBOARD_ALLOWED_HOSTS"] = f"{named} {str(at).rpartition(':')[0]}"
    elif not (named or os.environ.get("SLOTBOARD_PUBLIC_URL")):
        os.environ["SLOTBOARD_ALLOWED_HOSTS"] = "*"
