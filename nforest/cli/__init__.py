"""The `nforest` command. A module here is one subcommand, or something that several share."""
