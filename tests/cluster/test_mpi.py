"""Real ranks on this machine, which talk through shared memory only."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# One job takes them in turn, so each also shows that the job outlived the faults before it.
SCENARIOS = [
    "bad_input",
    "interrupted",
    "two_fits_at_once",
    "foreign_message",
    "stopped_by_one_rank",
    "models",
]


def run_job(*scenarios):
    return run_ranks("-m", "tests.cluster.mpi_job", *scenarios, folder=Path(__file__).parents[2])


def run_ranks(*arguments, folder):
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
