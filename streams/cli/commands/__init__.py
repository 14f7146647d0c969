"""The commands, a module for each subject. `streams.cli.main` lists them all."""
