"""The same as `scratchnet train`."""

import sys

from scratchnet.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
