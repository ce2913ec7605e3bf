"""The measuring tools of benchmarks/. The records that have a GPU in them are made up, and no speed is asserted."""

import json
import random
from dataclasses import asdict
from importlib import import_module

import pytest

import minigrad
from benchmarks import contest, models, operation_cases, report, sweep
from benchmarks.__main__ import parse
from benchmarks.contest import BASELINE, COMPILED, CONTENDERS, EAGER, Contender, Contest, Effort
from benchmarks.operation_call import Operations, call_of, forward_of
from benchmarks.operation_table import operations, variant
from tests.table import TABLE

BRIEF = Effort(0.01, 0.001, 2)


def made_up_results():
    """A GPU starts later than a CPU, and then hardly notices the size."""
    records, rng = [], random.Random(0)
    for name, model in (models.sweep(quick=False) | models.gpu_only(quick=True)).items():
        for overhead, contender in zip((70, 5, 300, 200, 30, 250, 45), CONTENDERS, strict=True):
            for device in contender.ways if model.kind == "sweep" else ["cuda"]:
                start, rate = (overhead, 2e4) if device == "cpu" else (2 * overhead + 10, 5e6)
                time = start + model.multiplications / rate * (1 if "minigrad" in contender.name else 1.5)
                record = {"case": name, "kind": model.kind, "width": model.widths[1], "batch": model.batch}
                record |= {"device": device, "contender": contender.name, "start_up_seconds": 0.2, "notices": []}
                record |= {"transfer_microseconds": 33.0} if device == "cuda" else {}
                records.append(record | contest.summary([time * rng.uniform(0.95, 1.05) for _ in range(5)]))
    results = {"hardware": {"cpu": "A made-up CPU", "cores": 2, "gpu": "A made-up GPU"}, "versions": {}}
    results |= {"records": records, "crossovers": report.crossovers(records)}
    return results | {"skipped": [], "failures": [], "disagreements": []}


def test_the_crossover_is_where_the_lines_meet_for_the_last_time():
    cpu = {10: 1, 100: 100, 1000: 10_000}
    found = report.crossover(cpu, {10: 0.5, 100: 1000, 1000: 1000})
    assert found == {"gpu_leads": "from", "width": pytest.approx(10**2.5), "microseconds": pytest.approx(1000)}
    assert report.crossover(cpu, {10: 0.5, 100: 50}) == {"gpu_leads": "always"}
    assert report.crossover(cpu, {10: 0.5, 1000: 10_000}) == {"gpu_leads": "never"}


def test_the_report_has_both_devices(capsys):
    report.show(made_up_results())
    output = capsys.readouterr().out
    assert "| minigrad compiled | 32 | from width " in output and "| minigrad compiled | 2048 | at every" in output
    assert "GPU: microseconds to copy a batch" in output and "CPU: microseconds to copy" not in output
    assert "x, PyTorch CUDA graph |" in output and "| MNIST |" in output


def test_the_charts_mark_the_crossover_and_show_the_ratios(tmp_path):
    pytest.importorskip("matplotlib")
    charts, results = import_module("benchmarks.charts"), made_up_results()
    stars = [line.get_xdata()[0] for line in charts.time_chart(results).axes[0].lines if line.get_marker() == "*"]
    points = [report.having(results["crossovers"], batch=32, contender=name)[0] for name in (EAGER, COMPILED)]
    assert stars == [point["width"] for point in points]
    first = report.by_contender(report.having(results["records"], device="cpu", width=16, batch=32))
    bar = charts.speed_up_chart(results).axes[0].patches[0]
    assert 1 + bar.get_height() == pytest.approx(first[BASELINE]["microseconds"] / first[COMPILED]["microseconds"])
    assert [path.read_bytes()[1:4] for path in charts.draw(results, tmp_path)] == [b"PNG"] * 2


def test_a_sweep_writes_its_results_and_names_what_it_skips(tmp_path, capsys, monkeypatch):
    for module in (contest, sweep):
        monkeypatch.setattr(module, "find_spec", lambda name: None)
    words = ["--quick", "--only", "width 16, batch 32", "--threads", "1", "--device", "cpu", "--out", str(tmp_path)]
    assert not sweep.sweep(parse(words))
    output, results = capsys.readouterr().out, json.loads((tmp_path / "results.json").read_text())
    assert all(f"{name} is not installed" in output for name in ("PyTorch", "JAX", "matplotlib"))
    assert "computed the same losses" in output and results["versions"]["minigrad"] == minigrad.__version__
    assert [record["contender"] for record in results["records"]] == [EAGER, COMPILED]
    for record in results["records"]:
        assert 0 < record["quartiles"][0] <= record["microseconds"] <= record["quartiles"][1] and not record["notices"]


def test_a_contender_that_raises_or_dies_loses_nothing_else():
    broken, model = Contender("broken", "minigrad", {"cpu": "backwards"}), asdict(models.square(4, 2))
    with Contest([CONTENDERS[0], broken], "cpu", [1]) as running:
        assert [record["contender"] for record in running.run("first", model, BRIEF)] == [EAGER]
        running.contenders.remove(broken)
        running.workers[EAGER, 1].process.kill()
        assert not running.run("second", model, BRIEF) and running.run("third", model, BRIEF)
    raised, died = (failure["text"] for failure in running.failures)
    assert "first: broken on the CPU failed: ValueError" in raised and "ended with status -9" in died


@pytest.mark.parametrize("loss", [2.01, float("nan")])
def test_another_loss_is_noticed(loss):
    records = [
        {"case": "a", "device": "cpu", "contender": name, "losses": [2.3, last]}
        for name, last in ((EAGER, loss), (COMPILED, 2.000001), (BASELINE, 2.0))
    ]
    (found,) = contest.disagreements(records)
    assert found.startswith("a: minigrad on the CPU")


def row_of(code):
    return next(row for row in TABLE if row.code == code and operation_cases.rank_of(row))


@pytest.mark.parametrize("code", ["x @ y", "x.outer(y)", "x.gather(1, i)", "x[:, i]", "F.cross_entropy(x, i)"])
def test_a_rescaled_row_runs_at_odd_sizes_that_depend_on_the_seed(code):
    engine = Operations(minigrad)
    first, again, other = (operation_cases.at_each_size(row_of(code), n, engine.largest_result) for n in (1, 1, 2))
    assert first == again != other
    assert all(size % 2 for _, shape, _, _ in first["large"]["inputs"].values() for size in shape)
    forward, leaves = forward_of(minigrad, first["large"])
    assert 5e5 < max(each.numel() for each in (forward(), *leaves)) < 2e6


def test_a_variant_sets_the_layout_and_the_dtype():
    case, chosen = operation_cases.rescaled(row_of("x * y"), 9, 0), variant("float64,transposed")
    x, y = forward_of(minigrad, case, chosen.dtype, chosen.layout)[1]
    assert x.dtype == minigrad.float64 and x.T.is_contiguous() and not x.is_contiguous()
    _, (dx, dy) = call_of(minigrad, case, chosen.dtype, chosen.layout)()
    assert (dx * x).allclose(dy * y) and dx.std() > 0
    with pytest.raises(SystemExit):
        parse(["operations", "--variants", "small,large"])


def test_operations_are_ranked_worst_first(capsys):
    assert not operations(parse(["-k", "tanh(x)", "--every-row", "--variants", "small", "small,compiled"]))
    output = capsys.readouterr().out
    ratios = [float(line.split()[-2][:-1]) for line in output.splitlines() if line.startswith("| `")]
    assert len(ratios) >= 2 and ratios == sorted(ratios)
    assert "geometric mean" in output and "rows cannot be rescaled" in output and "ran eagerly" not in output
