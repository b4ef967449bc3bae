"""The `rtavsr` command: one module a subcommand, each exposing `command`."""
