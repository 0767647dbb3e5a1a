"""What `slotboard manifests` prints. Each subcommand is a module, named in `commands/manifests.py`.

It has `add_arguments(parser)`, and `manifests(options)`, which returns a list of objects.
"""
