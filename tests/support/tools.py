"""Installs the programs that tests need: `python -m tests.support.tools`, or `make tools`."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import rattler
from playwright.sync_api import sync_playwright
from rattler.exceptions import SolverError

from . import TOOLS

POSTGRESQL = "postgresql 18.*"
PORTABLE = [POSTGRESQL, "redis-server 8.*", "openssl", "prometheus", "kubernetes-helm", "jq"]
KUBERNETES = ["etcd", *(f"kubernetes-{part} 1.34.*" for part in ("client", "node", "server"))]


def install(specs, prefix):
    async def solve_and_link():
        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())

    asyncio.run(solve_and_link())


def install_programs():
    specs = list(PORTABLE)
    if sys.platform == "linux":  # Kubernetes' servers run nowhere else
        specs += [*KUBERNETES, "bubblewrap"]
        unshare = shutil.which("unshare")
        if unshare is None or Path(unshare).is_relative_to(TOOLS):
            specs.append("util-linux")
    receipt, wanted = TOOLS / "installed.txt", "\n".join(specs)
    if not receipt.exists() or receipt.read_text() != wanted:
        print(f"Installing into {TOOLS}: {', '.join(specs)}", flush=True)
        install(specs, TOOLS)
        receipt.write_text(wanted)


def install_alertmanager():
    """conda-forge's build, or else Debian's, which needs its templates in /usr/share."""
    target = TOOLS / "bin" / "alertmanager"
    if target.exists() or shutil.which("alertmanager"):
        return
    try:
        install(["alertmanager"], TOOLS / "alertmanager")
        built = TOOLS / "alertmanager" / "bin" / "alertmanager"
    except SolverError:
        built = Path("/usr/bin/prometheus-alertmanager")
        if not (built.exists() or _install_from_debian(built.name)):
            print(f"The tests of alerts need `alertmanager` on PATH, or Debian's {built.name}.")
            return
    target.unlink(missing_ok=True)
    target.symlink_to(built)


def system_browser():
    """The path of the Chromium to drive, or None to use Playwright's own."""
    named = os.environ.get("SLOTBOARD_BROWSER")
    # The headless shell needs far less CPU than the whole browser.
    found = map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))
    return named or next(filter(None, found), None)


def install_browser():
    if system_browser():
        return
    with sync_playwright() as playwright:
        if Path(playwright.chromium.executable_path).exists():
            return
    if not _install_from_debian("chromium-headless-shell", "fonts-dejavu-core"):
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)


def _install_from_debian(*names):
    # Only Debian itself: Ubuntu's Chromium is a stub for a snap.
    release = Path("/etc/os-release")
    if os.geteuid() or not release.exists() or "ID=debian" not in release.read_text().split():
        return False
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    packages = ["--no-install-recommends", *names]
    for step in (["update"], ["install", "-y", *packages]):
        subprocess.run(["apt-get", "-qq", *step], env=environment, check=True)
    return True


if __name__ == "__main__":
    install_programs()
    install_alertmanager()
    install_browser()
