import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import monai_mammo as mm
from monai_mammo.cli import main
from monai_mammo.report.output import save
from tests.paper.models import auc, model, wide
from tests.report.cases import boxes, classes

A, B = model(), model(0.5, 1)
NAMES = ["_a & b 50% #1", r"$x^2$ \input{none}", "=1+1", "(new) α--β <|>", '[1] *ü* ~"q"', "`x` ≥ 2"]


def values(table):
    return {(cell.model, cell.test_set): cell.value for cell in table.cells}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"a": A, "b": B, "seed0": model(seed=5), "seed1": model(seed=6), "wide": wide()}.items():
        table.to_csv(f"{name}.csv", index=False)
    for name, table in ("a", A), ("b", B):
        save(mm.evaluate(table), name)


FORMS = {
    "tables": lambda: mm.summarize({"a": A, "b": B}),
    "dictionaries": lambda: mm.summarize({"a": A.to_dict("list"), "b": B.to_dict("records")}),
    "results": lambda: mm.summarize({"a": mm.evaluate(A, "yaqub2023"), "b": mm.evaluate(B, bootstrap=2000)}),
    "named files": lambda: mm.summarize({"a": "a.csv", "b": ["b.csv"]}),
    "a list of files": lambda: mm.summarize(["a.csv", "b.csv"]),
    "a glob": lambda: mm.summarize({name: Path().glob(f"{name}.csv") for name in "ab"}),
    "rows of text": lambda: mm.summarize({"a": A.astype(str).to_dict("records"), "b": B}),
    "arguments": lambda: mm.summarize(A, mm.evaluate(B), names=["a", "b"]),
    "folders": lambda: mm.summarize("a", "b"),
    "stored files": lambda: mm.summarize("a/predictions.csv", "b/predictions.csv"),
    "a wide file": lambda: mm.summarize("wide.csv", models="AI_*", names=["a", "b"]),
    "a comparison": lambda: mm.summarize(mm.compare(A, B, names=["a", "b"])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_numbers_of_evaluate(files, form):
    table = FORMS[form]()
    assert values(table) == pytest.approx({("a", ""): auc(A), ("b", ""): auc(B)})
    low, high = mm.evaluate(A, bootstrap=2000).interval("auc")
    assert re.search(rf"a +{auc(A):.3f} \({low:.3f}–{high:.3f}\)", str(table))


@pytest.mark.parametrize("folds", [False, True])
def test_runs_give_a_mean_and_sd_and_are_never_pooled(folds):
    runs = [model(seed=i, test_set=i * folds) for i in range(3)]
    each = list(map(auc, runs))
    long = pd.concat(run.assign(seed=i) for i, run in enumerate(runs))
    for table in mm.summarize({"model": runs}), mm.summarize(long, runs="seed"):
        cell = table.cell("model")
        assert (cell.value, cell.sd, *cell.runs) == pytest.approx((np.mean(each), np.std(each, ddof=1), *each))
        assert (cell.interval is None) == folds and f"{cell.value:.3f} ± {cell.sd:.3f}" in str(table)


def test_a_file_without_the_column_of_runs_is_one_run():
    models = {"a": A, "b": pd.concat([A.assign(seed=0), B.assign(seed=1)]), "c": mm.evaluate(B)}
    assert [len(cell.runs) for cell in mm.summarize(models, runs="seed", bootstrap=0).cells] == [1, 2, 1]
    with pytest.raises(mm.InputError, match="no column 'fold'"):
        mm.summarize(models, runs="fold")


@pytest.mark.parametrize("joined", [False, True])
def test_a_named_id_column_need_only_be_in_one_model(joined):
    kept = ["image_id", "score"] if joined else A.columns
    models = {"a": A[kept], "b": B[kept].rename(columns={"image_id": "code"})}
    options = {"labels": A.drop(columns="score") if joined else None, "bootstrap": 0}
    table = mm.summarize(models, columns={"image_id": "code"}, **options)
    assert list(values(table).values()) == pytest.approx([auc(A), auc(B)])
    with pytest.raises(mm.InputError, match="none of the tables has a column 'typo'"):
        mm.summarize(models, columns={"image_id": "code", "patient_id": "typo"}, **options)


def test_no_model_goes_without_the_patients_that_were_named():
    models = {"a": A.rename(columns={"patient_id": "woman"}), "b": B.drop(columns="patient_id")}
    with pytest.raises(mm.InputError, match="b: there is no column 'woman'"):
        mm.summarize(models, columns={"patient_id": "woman"})


@pytest.mark.parametrize("interval", ["agresti_coull", "percentile", "bca"])
def test_repeating_a_run_does_not_narrow_the_interval_of_the_mean(interval):
    table = mm.summarize({"one": A, "three": [A, A[::-1], A]}, interval=interval, bootstrap=200)
    assert table.cell("three").interval == pytest.approx(table.cell("one").interval)
    assert pd.read_csv(io.StringIO(table.to_csv())).low.notna().all()
    assert "does not cover the choice of test patients" in table.to_latex()


def test_the_interval_of_a_mean_agrees_with_a_plain_bootstrap():
    rows = np.random.default_rng(0).integers(0, 100, (2000, 100)).repeat(2, axis=1) * 2 + [0, 1] * 100
    label = A.label.to_numpy()[rows]
    ranks = np.mean([stats.rankdata(run.score.to_numpy()[rows], axis=1) for run in (A, B)], axis=0)
    positives = label.sum(axis=1)
    means = ((ranks * label).sum(axis=1) / positives - (positives + 1) / 2) / (200 - positives)
    cell = mm.summarize({"a": [A, B]}, interval="percentile").cell("a")
    assert cell.interval == pytest.approx(np.percentile(means, [2.5, 97.5]), abs=0.006)


def sensitivity(table, threshold):
    return (table.score[table.label] >= threshold).mean()


@pytest.mark.parametrize("threshold", [[0.3, [0.2, 0.6]], {"b": [0.2, 0.6], "a": 0.3}])
def test_each_model_and_run_can_have_its_own_threshold(threshold):
    table = mm.summarize({"a": mm.evaluate(A), "b": [B, A]}, threshold=threshold, bootstrap=0)
    assert table.cell("a", measure="sensitivity").value == pytest.approx(sensitivity(A, 0.3))
    assert table.cell("b", measure="sensitivity").runs == pytest.approx((sensitivity(B, 0.2), sensitivity(A, 0.6)))


def test_the_command_chooses_each_runs_threshold_and_says_how(files, capsys):
    validation = [model(seed=i, test_set=1) for i in range(3)]
    for number, each in enumerate(validation):
        each.to_csv(f"val{number}.csv", index=False)
    words = "table a=a.csv s=seed*.csv --threshold-from s=val[12].csv --threshold-from a=val0.csv --rule youden"
    assert main([*words.split(), "--format", "json", "--bootstrap", "20"]) == 0
    cells = json.loads(capsys.readouterr().out)["cells"]
    cuts = [mm.choose_threshold(each, "youden") for each in validation]
    found = [value for cell in cells if cell["measure"] == "sensitivity" for value in cell["runs"]]
    assert found == pytest.approx(list(map(sensitivity, [A, model(seed=5), model(seed=6)], cuts)))
    assert main([*words.split(), "--methods", "--reference", "a", "--bootstrap", "20"]) == 0
    text = capsys.readouterr().out
    said = "Youden index on 200 validation images", "its own threshold", "Satterthwaite", "Agresti-Coull"
    assert all(each in text for each in said) and ".csv" not in text


def test_a_run_without_a_value_is_not_dropped_from_the_mean():
    with pytest.warns(mm.MammoWarning, match="only one class"):
        assert mm.summarize({"a": [A, A[~A.label]]}).cell("a").text() == "undefined"


def test_test_sets_are_columns_and_subgroups_are_rows():
    other = model(test_set=1)
    table = mm.summarize({"a": {"x": A, "y": other}, "b": {"x": B}}, bootstrap=0)
    assert values(table) == pytest.approx({("a", "x"): auc(A), ("a", "y"): auc(other), ("b", "x"): auc(B)})
    assert table.grids()[0].rows[1] == ("b", f"{auc(B):.3f}", "")
    sites = mm.summarize(A.assign(site=A.patient_id % 2), by="site", bootstrap=0)
    assert sites.test_sets == ["All", "site 0", "site 1"]
    assert [row[:2] for row in sites.grids()[0].rows] == [(name, "model") for name in sites.test_sets]
    assert sites.cell("model", "site 1").value == pytest.approx(auc(A[A.patient_id % 2 == 1]))


def test_options_apply_to_results_too():
    expected = mm.evaluate(A, level="patient", threshold=0.3, interval="bca", bootstrap=200)
    table = mm.summarize(mm.evaluate(A), measures="f1", level="patient", threshold=0.3, interval="bca", bootstrap=200)
    assert table.cells[0][3:5] == (expected["f1"], expected.interval("f1"))


def test_other_kinds_of_model_show_their_main_measure():
    result = mm.evaluate(classes())
    assert mm.summarize(classes(), bootstrap=0).cells[0][2:4] == (result.primary, result[result.primary])
    images, tables = boxes()
    result = mm.evaluate(images, **tables)
    detectors = {"all": tables["detections"], "few": tables["detections"][20:]}
    table = mm.summarize(images, detections=detectors, lesions=tables["lesions"], reference="all", bootstrap=200)
    assert table.cell("all")[2:4] == (result.primary, result[result.primary])
    assert table.cell("few").p_value < 0.01


def test_p_values_are_those_of_compare_in_any_row_order():
    third = model(1.2, 2)
    expected = mm.compare(A, B, third, names=list("abc"), against_first=True, measures="auc")
    table = mm.summarize({"b": B[::-1], "a": mm.evaluate(A), "c": third}, reference="a")
    for name in "bc":
        row = expected["auc", "a", name]
        assert table.cell(name)[-3:] == pytest.approx((-row.difference, row.p_value, row.p_unadjusted))
    assert table.cell("a").p_value is None


@pytest.mark.parametrize("ids", [["image_id"], ["patient_id"], []])
@pytest.mark.parametrize("interval", ["agresti_coull", "bca"])
def test_models_stay_paired_whatever_ids_they_have(ids, interval):
    a, b = (each[[*ids, "label", "score"]] for each in (A, A.assign(score=0.8 * A.score + 0.2 * B.score)))
    b, options = b[::-1] if ids else b, {"measures": "auc", "interval": interval, "bootstrap": 200}
    expected = mm.compare(a, b, **options)["auc"].p_value
    assert mm.summarize({"a": a, "b": b}, reference="a", **options).cell("b").p_value == pytest.approx(expected)


def test_repeating_a_run_adds_no_evidence_and_spread_between_seeds_takes_some_away():
    near = model(1.1, 2)
    once = mm.summarize({"a": A, "b": near}, reference="a").cell("b").p_value
    assert mm.summarize({"a": [A] * 5, "b": [near] * 5}, reference="a").cell("b").p_value == pytest.approx(once)
    assert mm.summarize({"a": model(3), "b": [model(3.5, 1), model(0, 2)]}, reference="a").cell("b").p_value > 0.3


def test_folds_get_the_corrected_paired_t_test():
    a, b = ([model(skill, 10 * seed + i, test_set=i) for i in range(4)] for seed, skill in enumerate((1.5, 1)))
    t = stats.ttest_rel(list(map(auc, b)), list(map(auc, a))).statistic * (1 / 4 / (1 / 4 + 1 / 3)) ** 0.5
    table = mm.summarize({"a": a, "b": b}, reference="a")
    assert table.cell("b").p_value == pytest.approx(2 * stats.t.sf(abs(t), 3))
    with pytest.raises(mm.InputError, match="different cases"):
        mm.summarize({"a": a, "b": b[::-1]}, reference="a")


def test_models_on_different_cases_are_not_compared_silently():
    with pytest.warns(mm.MammoWarning, match="scored on different cases"):
        mm.summarize({"a": A, "b": B[:100]}, bootstrap=0)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({}, {}, "no models"),
        ({"a": []}, {}, "empty list of runs"),
        ({"a": {"x": {"y": A}}}, {}, "one run is needed"),
        (A.score.to_numpy(), {}, "cannot use this ndarray"),
        ({"a": A, "b": B}, {"reference": "c"}, "unknown reference model"),
        ({"a": A, "b": B[:100]}, {"reference": "a"}, "different cases"),
        ({"a": A, "b": B.assign(score=np.nan)}, {}, "^b, row 0"),
        ({"a": A, "b": classes()}, {}, "but auc is a measure of two"),
        (wide(), {"columns": {"score": ["AI_a", "AI_b"]}}, "models or classes"),
        (wide(), {"models": "CAD*"}, "CAD"),
        (mm.evaluate(A), {"positive_class": 0}, "is for reading tables"),
        ([A, B], {"names": ["a", "a"]}, "a name of its own"),
        (A, {"measure": "auc"}, "Did you mean 'measures'"),
        ({"a": A, "b": B}, {"threshold": {"a": 0.3}}, "one for each model"),
        ({"a": A, "b": B}, {"threshold_from": {"b": A, "c": B}}, "under the same name"),
        ({"a": [A, B]}, {"threshold_from": A}, "has 2 runs"),
        (A, {"threshold_from": A, "threshold": 0.5}, "both set"),
        (A, {"rule": "youden"}, "Add threshold_from"),
        (A, {"digits": -1}, "whole number"),
        (A, {"label": "a}b"}, "as a label"),
    ],
)
def test_what_cannot_be_summarized_is_refused(given, options, message):
    with pytest.raises(mm.InputError, match=message):
        mm.summarize(given, bootstrap=10, **options)


@pytest.fixture(scope="module")
def awkward():
    models = {name: {NAMES[0]: [A, B] if i else A, NAMES[3]: model(seed=i)} for i, name in enumerate(NAMES)}
    return mm.summarize(models, reference=NAMES[0], measures="mcc", caption=NAMES[1], bootstrap=20)


def test_names_stay_text_and_csv_keeps_every_digit(awkward):
    rows = pd.read_csv(io.StringIO(awkward.to_csv()))
    assert rows.model[4] == "'=1+1" and rows.value.tolist() == pytest.approx([c.value for c in awkward.cells], 1e-14)
    lines = [line for line in awkward.to_markdown().splitlines() if line.startswith("| ")]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {7}
    assert json.loads(json.dumps(awkward.to_dict(), allow_nan=False))["cells"][0]["model"] == NAMES[0]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
def test_the_latex_compiles_and_fits_the_page(awkward, tmp_path):
    body = awkward.to_latex(label="tab:main_results", digits=2)
    assert r"\label{tab:main_results}" in body and re.search(r"& 0\.\d\d \(0\.\d\d--0\.\d\d\)", body)
    sites = {name: [each.assign(site=A.patient_id % 3) for each in (A, B)] for name in ("Internal", "External")}
    models = dict.fromkeys(["Baseline", "ResNet-50", "Ours"], sites)
    for options in {}, {"by": "site"}, {"protocol": "yaqub2023"}:
        body += mm.summarize(models, reference="Ours", bootstrap=20, **options).to_latex()
    assert "% [" in body and "(Agresti-Coull, 20 resamples of whole patients)" in body
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout[-1000:]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("a.csv b.csv", [["a", "", 1], ["b", "", 1]]),
        ("ours@x=seed*.csv ViT-B/16@x=a.csv ViT-B/16@x=b.csv", [["ours", "x", 2], ["ViT-B/16", "x", 2]]),
        ("wide.csv --models AI_*", [["AI_a", "", 1], ["AI_b", "", 1]]),
        ("x=wide.csv y=wide.csv --models AI_b", [["AI_b", "x", 1], ["AI_b", "y", 1]]),
        ("wide.csv --score-column AI_b --score-column AI_a", [["AI_b", "", 1], ["AI_a", "", 1]]),
    ],
)
def test_the_command(files, capsys, words, expected):
    assert main(["table", *words.split(), "--format", "csv"]) == 0
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out), keep_default_na=False)
    assert rows[["model", "test_set", "runs"]].to_numpy().tolist() == expected


def test_the_nyu_models(data):
    table = mm.summarize(data / "predictions/nyu_reader_study.csv", models="AI_*", columns={"study_id": "case_ID"})
    assert len(table.models) == 7 and table.cells[0].value == pytest.approx(0.881174, abs=1e-6)
