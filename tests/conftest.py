import gc
import os
import shutil
import tempfile

import hypothesis
import jax
import pytest
from helpers import BROWSER, BROWSER_FLAGS, QUICK, SAMPLES, Result

from scratchnet.cli.main import main
from scratchnet.devices import prepare_devices, tune_process

prepare_devices(8)
gc.set_threshold(50_000)  # tracing makes many small objects, and collecting them often is slow
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    """One empty cache for the whole test run, which its workers and subprocesses inherit."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory()
        config.add_cleanup(cache.cleanup)
        os.environ["SCRATCHNET_CACHE"] = cache.name


@pytest.fixture(scope="session", autouse=True)
def _share_compiled_code():
    tune_process()


@pytest.fixture
def on_cpu(monkeypatch):
    """For tests of several devices: they are simulated on the CPU, even beside a GPU."""
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and require its exit status."""

    def run(*arguments, status=0):
        capsys.readouterr()
        actual = main([str(argument) for argument in arguments])
        result = Result(*capsys.readouterr())
        assert actual == status, result.err
        return result

    return run


@pytest.fixture
def course(tmp_path):
    """A copy of the course-format sample, which a test may change."""
    return shutil.copytree(SAMPLES / "course", tmp_path / "my data")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A tiny run of the default preset on the course-format sample. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    assert main(["train", "--data", str(SAMPLES / "course"), "--out", str(folder), *QUICK]) == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright keeps an event loop running meanwhile."""
    from playwright.sync_api import expect, sync_playwright

    if not BROWSER and not os.environ.get("CI"):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=20_000)
        yield playwright.chromium.launch(executable_path=BROWSER, args=BROWSER_FLAGS)
