"""`slotboard web`: pages, the API and websockets. Run as many as you like."""

import argparse

from controlplane.runtime import scaled, startup, web


def add_arguments(parser: argparse.ArgumentParser) -> None:
    web.add_bind(parser)
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    listener = web.listen(options.bind)
    web.allow_host(options.bind)
    scaled.start(options.data_dir)

    from controlplane.asgi import application
    from devices.people.services import users

    with startup.database():
        users.point_links_at(web.public_url(options.bind._replace(port=listener.getsockname()[1])))
    web.serve([web.Server(application, listener)])
    return 0
