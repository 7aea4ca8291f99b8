"""The benchmarks whose figures the manual shows: `python -m benchmarks NAME --help`."""

import importlib
import sys

import tyro

BENCHMARKS = {
    "against-release": "Whole commands, here and in an earlier release",
    "interfaces": "Every feature through every interface, on a small and a large input",
    "documents": "Each format of document, at two sizes",
    "study-scale": "The overhead of a job, and the report of thousands of runs",
    "training-speed": "Training, beside PyTorch",
    "retrieval-speed": "Indexing and search, beside Tantivy and bm25s",
    "fever-scale": "A corpus of the size of FEVER's Wikipedia",
    "small-tasks": "Accuracy on two small tasks",
    "accelerator": "The tests and whole commands on a GPU or TPU; `make gpu` runs it",
    "cuda-check": "Compile for NVIDIA's cards without one; `make cuda-check` runs it",
}

if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or [""]
    if name not in BENCHMARKS:
        print(__doc__, "", *(f"  {key:17}{about}" for key, about in BENCHMARKS.items()), sep="\n")
        sys.exit(0 if name in ("", "-h", "--help") else 2)
    module = importlib.import_module(f"benchmarks.{name.replace('-', '_')}")
    tyro.cli(module.main, prog=f"python -m benchmarks {name}", args=arguments)
