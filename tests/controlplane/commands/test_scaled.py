import httpx
import pytest

from controlplane.cli import main
from tests.support.polling import eventually
from tests.support.processes import Process, free_port
from tests.support.slotboard import SLOTBOARD, clean_environment, slotboard

pytestmark = pytest.mark.slow

SHARED = {
    "SLOTBOARD_DATABASE_URL": "postgresql:///unused",
    "SLOTBOARD_REDIS_URL": "unix:///unused",
    "SLOTBOARD_SECRET_KEY": "unused",
}


@pytest.mark.parametrize("lacking", SHARED)
def test_process_that_would_share_nothing_refuses_to_start(lacking, monkeypatch, capsys, tmp_path):
    for name, value in SHARED.items():
        monkeypatch.setenv(name, "" if name == lacking else value)
    assert main(["worker", f"--data-dir={tmp_path}"]) == 1
    assert capsys.readouterr().err.startswith(f"slotboard: Set {lacking}")


def test_process_waits_for_migrations_which_take_turns(postgres, redis, tmp_path):
    env = SHARED | {
        "SLOTBOARD_DATABASE_URL": postgres.create_database(),
        "SLOTBOARD_REDIS_URL": redis.url,
    }

    def start(name, *arguments):
        environment = clean_environment(tmp_path, **env)
        return Process(name, [*SLOTBOARD, *arguments], tmp_path / f"{name}.log", env=environment)

    port = free_port()
    web = start("web", "web", f"--bind=127.0.0.1:{port}")
    try:
        web.wait_for("it to say why it waits", lambda: "slotboard migrate" in web.log)
        rival = start("rival", "migrate")
        assert slotboard("migrate", home=tmp_path, env=env).returncode == 0
        eventually(lambda: rival.returncode is not None)
        assert rival.returncode == 0, rival.log
        assert httpx.get(f"http://127.0.0.1:{port}/readyz", timeout=60, trust_env=False).is_success
    finally:
        assert web.stop() == 0
    assert {path.suffix for path in tmp_path.iterdir()} == {".log"}  # It needs no data folder.
