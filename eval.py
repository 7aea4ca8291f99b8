"""The same as `scratchnet eval`."""

import sys

from scratchnet.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
