"""The `gamma-sweep` command. Each subcommand imports what is heavy only when it runs."""

from gamma_core.cli.app import main

__all__ = ["main"]
