"""The command line: a file per command, each of which parses, calls one function and prints.

Commands import their job only when they run, so that `--help` loads nothing but click.
"""
