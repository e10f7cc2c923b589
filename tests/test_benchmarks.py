"""The benchmarks treat gbdt_hist and its peers alike. All measurements here are made up."""

import math
from dataclasses import replace

import pytest

from benchmarks import accuracy, cluster, fit, measure, predict, report, saving, shapes
from benchmarks.libraries import LIGHTGBM, OURS
from benchmarks.measure import Measurement, Workload
from benchmarks.real import EVALUATION_TASKS, TASKS
from benchmarks.results import OVER_FASTEST, OVER_LIGHTGBM, Results, Target

PEER = "xgboost"
WORKLOAD = Workload("made-up", list, libraries=(OURS, LIGHTGBM, PEER))


def made_up(workloads, over_fastest=100, over_lightgbm=100, loss=1.0, peer_loss=1.0):
    results = Results()
    for workload in workloads:
        for library in workload.libraries:
            results.add(workload.name, library, Measurement(over_fastest, peer_loss))
        results.add(workload.name, LIGHTGBM, Measurement(over_lightgbm, 1.0))
        results.add(workload.name, OURS, Measurement(1.0, loss))
    return results


def speed_targets(benchmark):
    return [each for each in benchmark.TARGETS if each.figure in (OVER_FASTEST, OVER_LIGHTGBM)]


@pytest.mark.parametrize(("loss", "counts"), [(1.01, True), (1.011, False), (math.nan, False)])
def test_one_loss_rule_holds_for_us_and_for_a_peer(loss, counts):
    results = made_up([WORKLOAD], 5, 10, peer_loss=loss)
    assert results.fastest_peer(WORKLOAD) == (PEER if counts else LIGHTGBM)

    results, target = made_up([WORKLOAD], 5, 10, loss=loss), Target(OVER_FASTEST, 2, [WORKLOAD])
    assert target.is_met(results) == counts
    row = report.fit_table([WORKLOAD], [target], results).splitlines()[-1]
    assert ("| 5.00 | 10.00 |" if counts else "| **5.00**† | 10.00† |") in row


def test_no_peer_is_dropped_from_prediction():
    workload = replace(predict.BATCHES[0], libraries=WORKLOAD.libraries)
    assert made_up([workload], 5, 10, peer_loss=2).fastest_peer(workload) == PEER


@pytest.mark.parametrize("benchmark_module", [fit, shapes, predict, saving])
def test_one_inaccurate_workload_fails_each_speed_target_that_it_is_in(benchmark_module):
    for target in speed_targets(benchmark_module):
        results = made_up(target.workloads)
        assert target.is_met(results)
        results.add(target.workloads[-1].name, OURS, Measurement(1.0, 1.02))
        assert not target.is_met(results)


@pytest.mark.parametrize(("loss", "verdict"), [(1.0, "met"), (1.02, "**missed**")])
def test_the_loss_rule_holds_on_clusters(loss, verdict):
    results = {f"dask-{name}": [10, 1.0] for name in cluster.DASK_PEERS}
    [row] = cluster.target_rows(results | {f"dask-{OURS}": [1, loss]})
    assert row[-1] == verdict


def test_accuracy_reports_other_tables_first_and_applies_the_loss_rule():
    assert not {task.source for task in EVALUATION_TASKS.values()} & {
        task.source for task in TASKS.values()
    }
    results = made_up([split for splits in accuracy.SPLITS.values() for split in splits], loss=0.9)
    for split in accuracy.SPLITS["eval-arrests"]:
        results.add(split.name, OURS, Measurement(1.0, 1.0195))
    evaluation, tuning = accuracy.report(results).split("## Tuning tasks")
    assert "| `eval-arrests` | **1.020** |" in evaluation
    assert "† | **missed** |" in evaluation
    assert "†" not in tuning


@pytest.mark.parametrize(
    ("benchmark_module", "is_mean", "goals"),
    [
        (fit, True, (4, 6)),
        (fit, False, (3.2, 4.5)),
        (shapes, True, (4, 6)),
        (predict, False, (3, 25)),
    ],
)
def test_a_target_is_met_only_at_the_goal(benchmark_module, is_mean, goals):
    targets = [
        target
        for target in speed_targets(benchmark_module)
        if (len(target.workloads) > 1) == is_mean and "1row" not in target.workloads[0].name
    ]
    assert targets
    for target in targets:
        for share in (0.999, 1.001):
            results = made_up(target.workloads, *(share * goal for goal in goals))
            assert target.is_met(results) == (share > 1)


@pytest.mark.parametrize(
    ("lightgbm_seconds", "asked", "expected"),
    [(5, None, 1), (0.3, None, 4), (1e-4, None, measure.MAX_REPEATS), (0.3, 2, 2)],
)
def test_every_library_is_repeated_equally_often(lightgbm_seconds, asked, expected):
    seconds = {OURS: lightgbm_seconds / 10, LIGHTGBM: lightgbm_seconds, PEER: 9}

    def measure_one(library, repeats):
        if library == "skipped":
            return Measurement(lacks="categories")
        return Measurement(repeats=repeats or measure.repeats_for(seconds[library]))

    found = dict(measure.with_equal_repeats(measure_one, ["skipped", *seconds], asked))
    assert [found[library].repeats for library in seconds] == [expected] * 3


def test_stored_peers_are_not_compared_with_a_later_run(tmp_path, monkeypatch):
    path = tmp_path / "results.json"
    made_up([WORKLOAD]).write(path)
    monkeypatch.setattr("sys.argv", ["fit", "--results", str(path)])
    _, results = report.run("", [WORKLOAD], lambda *_: [(WORKLOAD.name, OURS, Measurement(1, 1))])
    assert math.isnan(results.over_lightgbm(WORKLOAD))


def test_no_peer_is_called_the_fastest_beside_lightgbm_alone():
    alone = replace(WORKLOAD, libraries=(OURS, LIGHTGBM))
    header, _, row = report.call_table([alone], [], made_up([alone], 5, 10)).splitlines()
    assert header == "| Workload | Milliseconds | Speed over LightGBM |"
    assert row.endswith("| 1,000 | 10.00 |")
