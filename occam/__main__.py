"""Lets `python -m occam` run the command line."""

from occam.cli import main

main()
