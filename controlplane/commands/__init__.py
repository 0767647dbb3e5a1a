"""The subcommands of `slotboard`. Each has `add_arguments(parser)` and `run(options)`."""
