"""The Compose file's own commands and variables, without the container engine that it needs."""

import argparse
from importlib import import_module

import yaml

from tests.support import ROOT


def test_services_run_real_commands_against_the_files_own_servers():
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    ours = [each for each in services.values() if each["image"].startswith("slotboard:")]
    assert {each["command"][0] for each in ours} == {"migrate", "web", "worker", "beat", "hooks"}
    for service in ours:
        name, *flags = service["command"]
        parser = argparse.ArgumentParser()
        import_module(f"controlplane.commands.{name}").add_arguments(parser)
        parser.parse_args(flags)
        for variable in ("SLOTBOARD_DATABASE_URL", "SLOTBOARD_REDIS_URL"):
            host = service["environment"][variable].split("/")[2].rpartition("@")[2]
            assert "healthcheck" in services[host]
        assert service["environment"]["SLOTBOARD_SECRET_KEY"].startswith("${")
