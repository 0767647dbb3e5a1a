"""`slotboard serve`: the dashboard, the API and the sync in one process."""

import argparse
import gc
import shlex

from django.conf import settings

from controlplane.datadir import DEMO_FOLDER
from controlplane.runtime import clusters, hooks, presence, startup, web


def add_arguments(parser: argparse.ArgumentParser) -> None:
    clusters.add_arguments(parser)
    parser.add_argument(
        "--demo",
        action=argparse.BooleanOptionalAction,
        help="show simulated clusters, and contact nothing (default: if there is no kubeconfig)",
    )
    startup.add_data_dir(parser)
    web.add_bind(parser)
    hooks.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    gc.disable()
    contexts = clusters.contexts(options)
    demo = not contexts if options.demo is None else options.demo
    listener = web.listen(options.bind)
    at = web.Address(options.bind.host, listener.getsockname()[1])
    hook_server = hooks.from_options(options)
    web.allow_host(at)
    startup.start_django(options.data_dir / DEMO_FOLDER if demo else options.data_dir)
    presence.announce()
    startup.migrate()

    from controlplane.asgi import application
    from controlplane.demo import register_demo
    from controlplane.runtime import workers
    from controlplane.runtime.contexts import adopt
    from controlplane.tasks.sync import restart_sync
    from devices.people.services import users

    with startup.database():
        if demo:
            synced = register_demo()
        else:
            synced = adopt(options.kubeconfig, contexts, allow_writes=options.allow_writes)
    servers = [web.Server(application, listener), *filter(None, [hook_server])]
    url = web.public_url(at)
    users.point_links_at(url)
    way_in = _way_in(at, options, demo=demo)
    startup.collect_garbage_from_now()
    with workers.embedded():
        restart_sync()
        names = ", ".join(cluster.name for cluster in synced) or "added by administrators"
        print(f"Slotboard is at {url}/, with its data in {settings.DATA_DIR}.")
        print(f"{'Demo clusters (simulated)' if demo else 'Clusters'}: {names}.")
        print(way_in, flush=True)
        web.serve(servers)
    return 0


def _way_in(at: web.Address, options: argparse.Namespace, *, demo: bool) -> str:
    """Where others reach the server, its output is a log that many read, and gets no link."""
    from frontend.accounts import links

    if web.is_private(at) or not links.awaited_administrator():
        return f"Sign in: {web.public_url(at)}{links.first_sign_in_path()}"
    command = ["slotboard", "sign-in-link", "--data-dir", str(options.data_dir), *["--demo"] * demo]
    return f"To sign in, run this beside the server: {shlex.join(command)}"
