"""The kernels' build for each instruction set is chosen rightly, and gives the same bits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gbdt_hist._core import dispatch, histogram
from tests import same_bits

FOLDER = Path(dispatch.__file__).parents[1]


def python(*arguments, simd):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"GBDT_HIST_SIMD": simd},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    same_bits.write(path := tmp_path_factory.mktemp("bits") / "bits.pickle")
    return path


@pytest.mark.parametrize("simd", ["baseline", "avx2"])
def test_other_instruction_sets_give_the_same_bits(simd, expected):
    folder = FOLDER if simd == "baseline" else FOLDER / simd
    if dispatch.LEVELS[simd] > dispatch.X86_LEVEL or not folder.exists():
        pytest.skip(f"this processor or build has no {simd}")
    result = python("-m", "tests.same_bits", "check", expected, simd=simd)
    assert result.returncode == 0, result.stderr
    assert result.stdout.strip().endswith(str(folder / Path(histogram.__file__).name))


@pytest.mark.skipif(not (FOLDER / "avx512").exists(), reason="this build has one instruction set")
def test_the_kernels_come_from_the_chosen_folder():
    folder = FOLDER / dispatch.INSTRUCTION_SET
    assert Path(histogram.__file__).parent == (folder if folder.exists() else FOLDER)


@pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux")
def test_the_processor_level_agrees_with_the_system():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    level = 4 if {"avx512bw", "avx512vl"} <= flags else 3 if {"avx2", "bmi2"} <= flags else 1
    assert level == dispatch.X86_LEVEL


def test_an_unknown_instruction_set_is_refused():
    result = python("-c", "import gbdt_hist", simd="sse9")
    assert "GBDT_HIST_SIMD must be one of baseline, avx2, avx512" in result.stderr
