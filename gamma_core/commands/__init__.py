"""The subcommands of `gamma-sweep`. Each imports what is heavy only when it runs."""
