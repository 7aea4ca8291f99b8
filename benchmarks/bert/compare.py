"""Train scratchnet and a pretrained encoder on the same claims and seeds, and write one report.

Run the same command again to continue after a stop.
"""

import sys
from concurrent.futures import BrokenExecutor

import tyro
from report import stored_systems, write_comparison
from runs import run_system
from task import Settings, Task

from scratchnet import ScratchnetError, load_dataset
from scratchnet.cli.display import safe
from scratchnet.progress import showing_progress


def main() -> None:
    settings = tyro.cli(Settings, description=__doc__)
    task = Task.of(settings, load_dataset(settings.data, unlabelled=settings.unlabelled))
    stored_systems(task)  # so that a folder of other data is refused before any work
    for kind in settings.train:
        run_system(task, kind)
    write_comparison(task)


if __name__ == "__main__":
    try:
        with showing_progress(True):
            main()
    except (ScratchnetError, OSError, BrokenExecutor) as error:
        print(f"error: {safe(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command continues.")
