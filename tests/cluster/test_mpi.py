"""Real ranks on this machine, which talk through shared memory only."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from gbdt_hist._estimators import threads

# One job takes them in turn, so each also shows that the job outlived the faults before it.
SCENARIOS = [
    "bad_input",
    "interrupted",
    "two_fits_at_once",
    "foreign_message",
    *(["stopped_by_one_rank"] if find_spec("sklearn.callback") else []),
    "messages_in_pieces",
    "cpu_quota",
    "models",
    "watching",
]


def run_job(*scenarios):
    return run_ranks("-m", "tests.cluster.mpi_job", *scenarios, folder=Path(__file__).parents[2])


def run_ranks(*arguments, folder):
    if sys.platform == "win32":
        pytest.skip("MPICH has no wheel for Windows")
    # Unlike the default launcher, this one opens no port.
    launcher = Path(sys.executable).with_name("mpiexec.gforker")
    job = [sys.executable, "-m", "mpi4py", *arguments]
    environment = os.environ | {"MPIR_CVAR_CH4_NETMOD": "ucx", "UCX_TLS": "self,sm"}
    return subprocess.run(
        [launcher, "-n", "3", "-maxtime", "100", *job],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def job():
    return run_job(*SCENARIOS)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(job, scenario):
    assert scenario in job.stdout.split(), job.stderr


def test_a_killed_rank_ends_the_job():
    job = run_job("killed")
    assert "killed" not in job.stdout.split()
    assert "Killed" in job.stderr + job.stdout
    assert "Timeout" not in job.stderr + job.stdout


@pytest.mark.parametrize(
    ("usable", "firsts", "width", "expected"),
    [
        (64, [0, 0, 0, 0], 64, 16),
        (8, [0, 0, 0, 0], 64, 2),  # A quota.
        (2, [0, 0, 0, 0], 64, 1),
        (8, [0, 0, 0, 0], 8, 2),  # A container with cores of its own.
        (4, [0, 4, 8, 12], 4, 4),  # Each rank bound to its own cores.
        (32, [0, 0, 32, 32], 32, 16),  # Two ranks bound to each socket.
    ],
)
def test_ranks_share_cores_and_quota(monkeypatch, usable, firsts, width, expected):
    cores = [set(range(first, first + width)) for first in firsts]
    monkeypatch.setattr(threads, "allowed_cores", lambda: cores[0])
    monkeypatch.setattr(threads, "_cpu_count", lambda: usable)
    assert threads.share_of_cores(cores) == expected
