"""Slotboard scaled out on this machine: `make run-scaled`, or `with Stack(...)` in a test."""

import os
import secrets
import shutil
import signal
import sys
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx

from .certificates import Certificate
from .databases import Redis, run_postgres
from .processes import Process, free_port, short_folder
from .slotboard import SLOTBOARD, Program, Server, clean_environment, slotboard


class Web(Server):
    program = (*SLOTBOARD, "web")
    stop_signal = signal.SIGTERM


class Background(Program):
    """`slotboard worker`, `beat` or `hooks`. `status_url` has its probes and metrics."""

    def __init__(self, *arguments, env):
        address = f"127.0.0.1:{free_port()}"
        self.status_url = f"http://{address}"
        self._name, self._env = f"slotboard {arguments[0]}", env
        self._command = [*SLOTBOARD, *arguments, "--status-bind", address]

    def start(self):
        environment = clean_environment(self.folder, **self._env)
        self.process = Process(self._name, self._command, self.folder / "log", env=environment)
        self.process.wait_for(
            "/readyz",
            lambda: self.status("/readyz").status_code == 200,
            retry_on=[httpx.TransportError],
        )

    def status(self, path):
        return httpx.get(self.status_url + path, timeout=60, trust_env=False)


class Stack(ExitStack):
    """`with Stack(postgres.create_database(), redis.url, "--kubeconfig", file) as stack`.

    The flags are `slotboard migrate`'s. `webs` are Servers; `workers`, `beat` and `hooks` can be
    stopped, killed and started too. The hooks are at `hooks_url`, with `certificate`.
    """

    def __init__(self, database_url, redis_url, *flags, webs=2, workers=2, hooks=True, env=None):
        super().__init__()
        self.env = {
            "SLOTBOARD_DATABASE_URL": database_url,
            "SLOTBOARD_REDIS_URL": redis_url,
            "SLOTBOARD_SECRET_KEY": secrets.token_urlsafe(64),
            "SLOTBOARD_BOOTSTRAP_TOKEN": secrets.token_hex(24),
        } | (env or {})
        self._flags, self._counts = flags, (webs, workers, hooks)

    def __enter__(self):
        webs, workers, hooks = self._counts
        self.folder = short_folder("stack")
        self.callback(shutil.rmtree, self.folder)
        try:
            self.run("migrate", *self._flags)
            self.workers = [self.add("worker") for _ in range(workers)]
            self.beat = self.add("beat")
            self.hooks = self._add_hooks() if hooks else None
            self.webs = [self.enter_context(Web(env=self.env)) for _ in range(webs)]
        except BaseException:
            self.close()
            raise
        return self

    def add(self, *arguments):
        """Start a further process: `stack.add("worker", "--queue", "sync")`."""
        return self.enter_context(Background(*arguments, env=self.env))

    def run(self, *arguments):
        """Run a command against this installation, and return what it printed."""
        ended = slotboard(*arguments, home=self.folder, env=self.env)
        assert ended.returncode == 0, ended.stderr.decode()
        return ended.stdout.decode()

    def sign_in_link(self):
        return self.webs[0].url + urlsplit(self.run("sign-in-link").strip()).path

    def _add_hooks(self):
        self.certificate, port = Certificate("localhost"), free_port()
        self.hooks_url, pair = f"https://localhost:{port}", self.folder / "hooks.pem"
        pair.write_bytes(self.certificate.pem + self.certificate.key)
        tls = ["--hooks-cert", pair, "--hooks-key", pair]
        return self.add("hooks", "--hooks-bind", f"127.0.0.1:{port}", *tls)


def main(flags):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The processes get a home of their own, but a kubeconfig's plugins need the user's.
    env = {name: value for name, value in os.environ.items() if name in ("HOME", "KUBECONFIG")}
    with ExitStack() as running, suppress(KeyboardInterrupt):
        database = running.enter_context(run_postgres()).create_database()
        redis = Redis(short_folder("redis"))
        running.callback(shutil.rmtree, redis.folder)
        redis.start()
        running.callback(redis.stop)
        stack = running.enter_context(Stack(database, redis.url, *flags or ["--demo"], env=env))
        print("Web:", *(web.url for web in stack.webs))
        print(f"Hooks: {stack.hooks_url}")
        print("Logs:", *(each.process.log_file for each in [*stack.webs, *stack.workers]))
        print(f"Sign in: {stack.sign_in_link()}\nCtrl-C stops it all, and discards its data.")
        sys.stdout.flush()
        while True:
            signal.pause()


if __name__ == "__main__":
    main(sys.argv[1:])
