"""`slotboard completion`: prints the script that makes a shell complete these commands."""

import argparse

from argcomplete.shell_integration import shellcode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For example, put `source <(slotboard completion bash)` in ~/.bashrc."
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "powershell"))


def run(options: argparse.Namespace) -> int:
    print(shellcode(["slotboard"], shell=options.shell))
    return 0
