"""The `gamma-sweep` command. Each subcommand imports what is heavy only when it runs."""
