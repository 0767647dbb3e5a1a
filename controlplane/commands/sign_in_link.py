"""`slotboard sign-in-link`: a way in for whoever can reach the server's data."""

import argparse

from controlplane import datadir
from controlplane.cli import CommandError
from controlplane.runtime import startup
from devices.errors import Refusal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("user", nargs="?", default="admin", help="default: %(default)s")
    parser.add_argument(
        "--administrator",
        action="store_true",
        help="first create or reactivate the user, as an administrator of everything",
    )
    parser.add_argument("--demo", action="store_true", help="for the demo, which has its own users")
    startup.add_data_dir(parser)


def run(options: argparse.Namespace) -> int:
    folder = options.data_dir / datadir.DEMO_FOLDER if options.demo else options.data_dir
    # A link signed with a new key would be of no use to the server.
    if not datadir.existing_key(folder):
        raise CommandError(f"There is no installation in {folder}. Give --data-dir, or --demo.")
    startup.start_django(folder)

    from devices.access import SYSTEM
    from devices.people.services import users
    from frontend.accounts.links import server_url, sign_in_path

    try:
        with startup.database():
            if options.administrator:
                users.make_administrator(options.user)
            link = server_url() + sign_in_path(users.allow_link(SYSTEM, options.user))
    except Refusal as refusal:
        raise CommandError(refusal.detail) from None
    print(link)
    return 0
