"""Real PostgreSQL and Redis servers, on loopback ports, started when a test first asks."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
import redis as redis_client

from . import tools
from .processes import Process, free_port, program, short_folder


class Postgres:
    def __init__(self, port, password, launch):
        self._server = f"postgresql://postgres:{password}@127.0.0.1:{port}"
        self.url, self._launch = f"{self._server}/postgres", launch

    def start(self):
        self.process = self._launch()
        self.process.wait_for(
            "PostgreSQL", lambda: psycopg.connect(self.url), retry_on=[psycopg.OperationalError]
        ).close()

    def stop(self):
        """At once, as a crash would."""
        self.process.stop(signal.SIGQUIT)

    def create_database(self):
        """Make an empty database, and return its URL for SLOTBOARD_DATABASE_URL."""
        name = f"slotboard_{secrets.token_hex(4)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._server}/{name}"


class Redis:
    """`url` is for SLOTBOARD_REDIS_URL. Keeps nothing across `stop()` and `start()`."""

    def __init__(self, folder):
        self.folder, self._port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"

    def start(self):
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", self._port]
        command += ["--dir", self.folder, "--save", ""]
        self.process = Process("redis", command, self.folder / "log")
        with redis_client.from_url(self.url) as client:
            self.process.wait_for("Redis", client.ping, retry_on=[redis_client.ConnectionError])

    def stop(self):
        self.process.kill()


@contextmanager
def run_postgres():
    programs = Path(program("postgres")).resolve().parent
    folder, port, password = short_folder("postgres"), free_port(), secrets.token_hex(16)
    options, server = {"cwd": folder}, None
    try:
        (folder / "password").write_text(password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            if subprocess.run(["test", "-x", programs / "postgres"], **options).returncode:
                # The tools are in a folder closed to other users, such as a clone under /root.
                tools.install([tools.POSTGRESQL], folder / "programs")
                programs = folder / "programs" / "bin"
        initdb = "-D data -U postgres -A scram-sha-256 --pwfile=password -E UTF8 --no-locale -N"
        subprocess.run(
            [programs / "initdb", *initdb.split()], check=True, stdout=subprocess.DEVNULL, **options
        )
        flags = f"-D data -h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c max_connections=200"
        command = [programs / "postgres", *flags.split()]
        server = Postgres(
            port, password, lambda: Process("postgres", command, folder / "log", **options)
        )
        server.start()
        yield server
    finally:
        if server:
            server.stop()
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as server:
        yield server


@pytest.fixture
def redis(tmp_path_factory):
    server = Redis(tmp_path_factory.mktemp("redis"))
    server.start()
    yield server
    server.stop()
