#!/usr/bin/env python3
"""Runs one join in one of the engines, and writes the bytes that mrjoin would."""

from importlib import import_module

from clock import counted
from join import parse_arguments


def main() -> None:
    join = parse_arguments()
    # Importing the engine, opening its session and writing the query are not counted.
    run = import_module(f"{join.engine.lower()}_join").prepare(join)
    with counted():
        run()


if __name__ == "__main__":
    main()
