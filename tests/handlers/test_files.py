"""What `output_dir` holds, and what it still holds after a fault."""

import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
import torch
from ignite.engine import Events
from monai.handlers import ClassificationSaver, ValidationHandler
from monai.transforms import AsDiscreted

import monai_mammo as mm
from monai_mammo import files
from monai_mammo.report import output, page
from tests.handlers.loops import ARGMAX, blobs, evaluator, items, plain_engine, score, trainer, two_logits

LOGITS, LABELS = two_logits()
IDS = {"image_id": [f"{n:03}" for n in range(40)], "patient_id": [n // 2 for n in range(40)], "site": list("AB") * 20}
DATA = items(LOGITS, LABELS, **IDS)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def reports(monkeypatch):
    """The results that a report was asked for; drawing one takes longer than all else here."""
    asked = []
    monkeypatch.setattr(
        page, "write_report", lambda result, path: (asked.append(result), path.write_text('"monai_mammo"'))
    )
    return asked


@pytest.mark.parametrize(
    ("data", "options", "again"),
    [
        (DATA, {}, {}),
        (DATA, {"threshold": 0.2}, {}),
        (items(30 * LOGITS, LABELS), {"loop": {"postprocessing": ARGMAX}}, {}),
        (items(LOGITS.diff(), LABELS), {"loop": {"postprocessing": AsDiscreted("pred", threshold=-1.0)}}, {}),
        (items(LOGITS.repeat(1, 2), 3 * LABELS), {"positive_class": [1, 3]}, {}),
        (DATA, {}, {"level": "patient", "bootstrap": 20}),
        (DATA, {}, {"by": "site"}),
        (items(LOGITS, torch.where(torch.arange(40) < 5, -100, LABELS)), {"ignore_label": -100}, {}),
        (items(LOGITS.repeat(1, 2), 3 * LABELS), {}, {}),
        (items(*blobs(), image_id=range(6), mask_known=[False] + [True] * 5), {}, {}),
    ],
)
def test_scoring_the_predictions_again_gives_the_same_numbers(data, options, again, tmp_path):
    result = score(data, output_dir=tmp_path, report=False, **options, **again)
    rescored = mm.evaluate(tmp_path / "predictions.csv", **again)
    assert dict(rescored) == pytest.approx(dict(result), nan_ok=True)
    assert json.loads((tmp_path / "result.json").read_text()) == result.to_dict()
    assert set(contents(tmp_path)) == {"predictions.csv", "result.json"}
    output.OutputFolder(tmp_path).check(report=True)  # the next run knows them for ours


def test_an_evaluation_ends_with_its_report(tmp_path):
    state = torch.get_rng_state()
    engine = plain_engine()
    benchmark = mm.MammoBenchmark(engine=engine, output_dir=tmp_path)
    engine.run([(LOGITS, LABELS)])
    assert f"{benchmark.result['auc']:.3f}" in (tmp_path / "report.html").read_text()
    assert torch.equal(state, torch.get_rng_state())


def test_the_report_follows_the_last_validation_of_training(tmp_path, reports):
    benchmark = mm.MammoBenchmark(output_dir=tmp_path)
    trainer(ValidationHandler(1, evaluator(DATA, benchmark))).run()
    assert reports[-1] is benchmark.result
    assert set(contents(tmp_path)) == {"predictions.csv", "result.json", "report.html"}


def test_a_report_on_request(tmp_path, reports):
    benchmark = mm.MammoBenchmark(output_dir=tmp_path, report=False)
    engine = evaluator(DATA, benchmark)
    engine.run()
    benchmark.write_report()
    assert reports == [benchmark.result] and (tmp_path / "report.html").exists()
    engine.run()
    assert not (tmp_path / "report.html").exists(), "no report outlives its predictions"


def test_two_evaluators_with_one_folder_lose_nothing(tmp_path, reports):
    benchmarks = [mm.MammoBenchmark(output_dir=tmp_path) for _ in range(2)]
    engines = [evaluator(data, each) for data, each in zip((DATA, DATA[:10]), benchmarks)]
    for _ in range(3):
        for engine in engines:
            engine.run()
    assert len(contents(tmp_path)) == 6
    for name, benchmark in zip(("predictions.1.csv", "predictions.csv"), benchmarks):
        assert dict(mm.evaluate(tmp_path / name)) == dict(benchmark.result)


def test_an_earlier_runs_results_are_kept_unless_they_are_the_same(tmp_path):
    for data in (DATA, DATA, items(-LOGITS, LABELS, **IDS)):
        last = score(data, output_dir=tmp_path, report=False)
    assert set(contents(tmp_path)) == {"predictions.csv", "result.json", "predictions.1.csv", "result.1.json"}
    assert mm.evaluate(tmp_path / "predictions.1.csv")["auc"] == pytest.approx(1 - last["auc"])


@pytest.mark.parametrize("text", ["image_id,label,score\na,1,0.5\n", "image_id,reader\n" + "a,b\n" * 40])
def test_a_users_predictions_beside_our_result_are_kept(text, tmp_path):
    engine = evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path, report=False))
    engine.run()
    (tmp_path / "predictions.csv").write_text(text)
    for again in (engine.run, lambda: score(DATA, output_dir=tmp_path)):
        with pytest.raises(mm.InputError, match="predictions.csv was not written by monai_mammo"):
            again()
    assert (tmp_path / "predictions.csv").read_text() == text


def test_a_report_that_fails_loses_nothing(tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.warns(mm.MammoWarning, match="no report was written.*monai-mammo score"):
        result = score(DATA, output_dir=tmp_path)
    assert dict(mm.evaluate(tmp_path / "predictions.csv")) == dict(result)


def test_an_unusable_key_metric_does_not_cost_the_predictions(tmp_path):
    key = mm.MammoBenchmark(measures="auc", output_dir=tmp_path)
    with pytest.raises(mm.InputError, match="best checkpoint"), pytest.warns(mm.MammoWarning):
        evaluator(items(LOGITS, 0 * LABELS), key_val_metric={"auc": key}).run()
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 41


def test_a_folder_that_cannot_be_written_is_found_at_the_start(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(mm.InputError, match="cannot write to .*file"):
        evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path / "file" / "eval"))
    engine = evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path))
    monkeypatch.setattr(files, "MIN_FREE_BYTES", 1 << 60)
    with pytest.raises(mm.InputError, match="disk is full"):
        engine.run()
    assert engine.state.iteration == 0


def test_a_read_only_folder_is_found_at_the_start(tmp_path):
    engine, user = evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path)), os.geteuid()
    tmp_path.chmod(0o555)
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with pytest.raises(mm.InputError, match="Permission denied.*writable folder"):
            engine.run()
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o755)
    assert engine.state.iteration == 0


def test_another_handlers_predictions_are_not_replaced(tmp_path):
    with pytest.raises(mm.InputError, match="ClassificationSaver"):
        evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path), ClassificationSaver(str(tmp_path))).run()


def test_ctrl_c_leaves_the_earlier_files_and_the_next_run_is_whole(tmp_path):
    engine = evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path, report=False))
    engine.run()
    before = contents(tmp_path)
    # What Python does on the signal, which a suite started in the background would ignore.
    press = engine.add_event_handler(Events.ITERATION_COMPLETED(once=3), lambda: signal.default_int_handler(2, None))
    with pytest.raises(KeyboardInterrupt):
        engine.run()
    assert contents(tmp_path) == before
    press.remove()
    engine.run()
    assert contents(tmp_path) == before


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("action", "status"), [(signal.SIG_DFL, -signal.SIGXFSZ), (signal.SIG_IGN, 7)])
def test_a_kill_or_a_full_disk_in_mid_write_leaves_the_earlier_files(action, status, tmp_path):
    score(DATA, output_dir=tmp_path, report=False)
    before = contents(tmp_path)
    if not (child := os.fork()):
        # Past this size a write kills the process or, with the signal ignored, fails as on a full disk.
        try:
            signal.signal(signal.SIGXFSZ, action)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            score(DATA, output_dir=tmp_path, threshold=0.9)
        except mm.InputError as error:
            os._exit(7 if "cannot write" in str(error) else 1)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == status
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["predictions.csv", "result.json", "report.html"])
def test_a_file_of_the_users_own_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(mm.InputError, match=f"{name} was not written by monai_mammo"):
        evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path))
    assert contents(tmp_path) == {name: b"mine"}


def test_a_users_result_that_names_us_is_still_theirs(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps({"auc": 0.9, "tool": "monai_mammo"}, indent=2))
    with pytest.raises(mm.InputError, match="result.json was not written by monai_mammo"):
        evaluator(DATA, mm.MammoBenchmark(output_dir=tmp_path))


def test_a_folder_from_the_first_release_is_known_for_ours_and_kept(tmp_path):
    frozen = Path(__file__).parents[1] / "evaluation" / "format_1"
    for name in ("predictions.csv", "result.json"):
        shutil.copy(frozen / name, tmp_path)
    score(DATA, output_dir=tmp_path, report=False)
    assert (tmp_path / "predictions.1.csv").read_bytes() == (frozen / "predictions.csv").read_bytes()
