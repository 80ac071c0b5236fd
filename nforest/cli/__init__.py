"""The `nforest` command. Each module here is one subcommand."""
