"""`slotboard serve`: the dashboard, the API and the sync in one process."""

import argparse
import gc
import sys

from django.conf import settings

from controlplane.datadir import DEMO_FOLDER
from controlplane.runtime import clusters, hooks, startup, web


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
    # The REST framework probes for it, and would load PostgreSQL's driver even on SQLite.
    sys.modules["django.contrib.postgres"] = None  # type: ignore[assignment]
    contexts = clusters.contexts(options)
    demo = not contexts if options.demo is None else options.demo
    listener = web.listen(options.bind)
    at = web.Address(options.bind.host, listener.getsockname()[1])
    hook_server = hooks.from_options(options)
    web.allow_host(at)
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
            synced = register_demo()
        else:
            synced = adopt(options.kubeconfig, contexts, allow_writes=options.allow_writes)
    servers = [web.Server(application, listener), *filter(None, [hook_server])]
    sign_in_path = first_sign_in_path()
    startup.collect_garbage_from_now()
    with workers.embedded():
        restart_sync()
        url = (
            settings.PUBLIC_URL
            or f"http://{at._replace(host='localhost') if at.everywhere else at}"
        )
        names = ", ".join(cluster.name for cluster in synced) or "added by administrators"
        print(f"Slotboard is at {url}/, with its data in {settings.DATA_DIR}.")
        print(f"{'Demo clusters (simulated)' if demo else 'Clusters'}: {names}.")
        print(f"Sign in: {url}{sign_in_path}", flush=True)
        web.serve(servers)
    return 0
