import numpy as np
import pandas as pd
import pytest

import monai_mammo as mm
from tests.from_table.helpers import AUC, BREAST_AUC, BREASTS, STUDY, study

SCORES, LABELS = STUDY[["image_id", "score"]], STUDY.drop(columns="score").sample(frac=1, random_state=0)
SUBMISSION = {"prediction_id": BREASTS.patient_id.astype(str) + "_" + BREASTS.laterality, "cancer": BREASTS.score}
SIDES = STUDY.laterality.map({"L": "LEFT", "R": "RIGHT"})
FILMS = "P_00" + STUDY.patient_id.astype(str) + "_" + SIDES + "_" + STUDY.view
WORDS = STUDY.label.map({0: "Benign", 1: "Malignant"})
DENSITY = np.arange(120) // 4 % 3 + 1


def test_the_labels_bring_their_ids_and_subgroups():
    found = mm.evaluate(SCORES, "screening", labels=LABELS, by="view", bootstrap=50).to_dict()
    expected = mm.evaluate(STUDY, "screening", by="view", bootstrap=50).to_dict()
    assert found["protocols"] == expected["protocols"] and "joined by image_id" in found["notes"][0]


@pytest.mark.parametrize("form", ["{}.png", "/data/run 1/{}.DCM", r"C:\images\{}.jpg", "['{}']"])
def test_file_names_match_ids(form):
    scores = {"filename": STUDY.image_id.map(form.format), "y_prob": STUDY.score}
    assert mm.evaluate(scores, labels=LABELS)["auc"] == AUC


def test_files_of_one_name_in_other_folders_do_not_match():
    with pytest.raises(mm.InputError, match="has no label for 120 rows"):
        mm.evaluate(
            SCORES.assign(image_id="test/" + SCORES.image_id), labels=LABELS.assign(image_id="train/" + LABELS.image_id)
        )


def test_unmatched_and_repeated_rows_are_listed(command):
    line = "score s.csv --labels y.csv"
    assert "no label for 2 rows ('i0' in row 2, 'i1' in row 3)" in command.error(line, s=SCORES, y=STUDY[2:])
    assert "'i5' in row 7, 'i5' in row 122" in command.error(line, y=pd.concat([STUDY, STUDY[5:6]]))
    assert "'i5' repeats row 7" in command.error(line, s=pd.concat([SCORES, SCORES[5:6]]), y=LABELS)
    assert "no prediction for 1 row ('i0' in row 2)" in command.error(line, s=SCORES[1:], y=STUDY)
    assert command.following(line, "--subset")["auc"] == mm.evaluate(STUDY[1:])["auc"]
    twice = pd.concat([BREASTS, BREASTS[:1]]).drop(columns="label")
    assert "are repeated" in command.error(line, s=twice)


def test_a_bad_label_is_named_in_its_own_file(command):
    labels = STUDY[::-1].assign(label=STUDY.label.mask(STUDY.image_id == "i119"))
    assert "y.csv, row 2 (image_id 'i119'): label is empty" in command.error(
        "score s.csv --labels y.csv", s=SCORES, y=labels
    )
    assert command("score s.csv --labels y.csv --ignore-label nan")["auc"] == mm.evaluate(STUDY[:119])["auc"]


def test_each_table_may_have_its_own_headers(command):
    line = "score s.csv --labels y.csv"
    tables = {"s": SCORES.rename(columns={"image_id": "key"}), "y": LABELS.rename(columns={"image_id": "key"})}
    assert command.following(line, "--image-column key", **tables)["auc"] == AUC
    renamed = LABELS.rename(columns={"image_id": "File", "label": "dx", "patient_id": "who"})
    flags = "--image-column key --labels-image-column File --label-column dx --patient-column who"
    assert command(f"{line} {flags} --level breast", y=renamed)["auc"] == BREAST_AUC
    assert "none of the tables has a column 'what'" in command.error(f"{line} {flags} --study-column what")


def test_exam_rows_in_both_tables(command):
    def wide(column):
        left, right = BREASTS[column].to_numpy().reshape(-1, 2).T
        return pd.DataFrame({"index": range(30), "left_malignant": left, "right_malignant": right})

    tables = {"s": wide("score"), "y": wide("label")[::-1]}
    assert command.following("score s.csv --labels y.csv", "--study-column index", **tables)["auc"] == BREAST_AUC


def test_a_prediction_with_several_rows_of_labels():
    patients = BREASTS.groupby("patient_id", as_index=False)[["label", "score"]].max()
    result = mm.evaluate(patients[["patient_id", "score"]], labels=LABELS)
    assert result["auc"] == mm.evaluate(patients)["auc"] and "positive if any row is" in str(result)
    graded = {"patient_id": [1, 1, 2, 2], "side": list("LRLR"), "label": ["2", "4a", "3", "1"]}
    assert mm.evaluate({"patient_id": [1, 2], "pred": [4, 3]}, "birads", labels=graded)["accuracy"] == 1
    with pytest.raises(mm.InputError, match="has another label"):
        mm.evaluate(STUDY[["image_id", "patient_id", "score"]], labels=BREASTS)


def test_compare_and_thresholds_take_labels(command):
    rival = study(seed=1)
    (row,) = command(
        "compare a.csv b.csv --labels y.csv --measures auc", a=SCORES, b=rival[["image_id", "score"]], y=LABELS
    )["differences"]
    assert row["p_value"] == mm.compare(STUDY, rival, measures="auc")["auc"].p_value
    found = command("score a.csv --labels y.csv --subset --threshold-from b.csv", a=SCORES[:60], b=SCORES[60:])
    assert found["f1"] == mm.evaluate(STUDY[:60], threshold=mm.choose_threshold(STUDY[60:]))["f1"]


def test_rsna(command):
    train = pd.concat([STUDY, study(40)[120:]]).drop(columns="score").rename(columns={"label": "cancer"})
    found = command(
        "score s.csv --labels y.csv --protocol rsna2023 --by site_id", s=SUBMISSION, y=train.assign(site_id=1)
    )
    assert found["auc"] == BREAST_AUC and found["protocols"]["rsna2023"]["bootstrap"]["unit"] == "patient"


def test_vindr():
    birads = np.where(STUDY.label, 4 + DENSITY % 2, DENSITY)
    table = (
        LABELS.sort_index().drop(columns="label").rename(columns={"patient_id": "study_id", "view": "view_position"})
    )
    table["breast_birads"], table["breast_density"] = (
        [f"BI-RADS {b}" for b in birads],
        [f"DENSITY {'_ABC'[d]}" for d in DENSITY],
    )
    assert mm.evaluate(SCORES, "screening", labels=table, by="breast_density")["auc"] == BREAST_AUC
    assert mm.evaluate(SCORES, labels=table, positive_class=[3, 4, 5]).counts["positives"] == (birads >= 3).sum()
    assert mm.evaluate(SCORES, labels=table, ignore_label=3).counts["cases"] == (birads != 3).sum()
    for protocol, prediction in ("birads", birads), ("density", DENSITY - 1):
        assert mm.evaluate({"image_id": STUDY.image_id, "pred": prediction}, protocol, labels=table)["accuracy"] == 1


def test_cbis_ddsm():
    lesions = pd.DataFrame(
        {
            "patient_id": FILMS.str[:7],
            "breast density": DENSITY,
            "left or right breast": SIDES,
            "image view": STUDY.view,
            "pathology": WORDS.str.upper(),
            "image file path": "Mass-Test_" + FILMS + "/1.2/1.3/000000.dcm",
        }
    )
    tables = [lesions, lesions.assign(pathology="BENIGN_WITHOUT_CALLBACK", calc_type="x")]
    assert (
        mm.evaluate({"path": "png/" + FILMS + ".png", "score": STUDY.score}, "screening", labels=tables)["auc"]
        == BREAST_AUC
    )
    scores = np.eye(4)[DENSITY - 1]  # no breast has density 4
    assert mm.evaluate({"image_id": FILMS, "score": scores}, "density", labels=lesions)["accuracy"] == 1


def test_cmmd():
    table = {"ID1": STUDY.patient_id[::2], "LeftRight": STUDY.laterality[::2], "classification": WORDS[::2]}
    assert mm.evaluate(STUDY.drop(columns="label"), labels=table)["auc"] == AUC


def test_inbreast_patients_come_from_the_files_names():
    table = {"Patient ID": ["removed"] * 120, "Laterality": STUDY.laterality, "View": STUDY.view}
    table |= {"File Name": range(120), "ACR": DENSITY, "Bi-Rads": np.where(STUDY.label, "4a", "2")}
    names = [f"{i}_{patient:016x}_MG_L_CC_ANON.dcm" for i, patient in enumerate(STUDY.patient_id)]
    result = mm.evaluate({"filename": names, "score": STUDY.score}, "screening", labels=table)
    assert result["auc"] == BREAST_AUC and result.counts["patients"] == 30
    assert "patients" not in mm.evaluate({"image_id": range(120), "score": STUDY.score}, labels=table).counts


def test_the_published_tables(data):
    paths = sorted((data / "cbis_ddsm").glob("*_set.csv"))
    films = (
        pd.concat(pd.read_csv(path) for path in paths if "test" in path.name)["image file path"]
        .str.extract(r"(P_\w+)")[0]
        .unique()
    )
    counts = mm.evaluate({"image_id": films, "score": np.linspace(0, 1, len(films))}, labels=paths).counts
    assert (counts["cases"], counts["positives"]) == (641, 267)
    assert mm.evaluate({"image_id": films, "pred": [4] * 641}, "birads", labels=paths).counts["cases"] == 641
    path = data / "cmmd/CMMD_clinicaldata_revision.xlsx"
    breasts = pd.read_excel(path).iloc[:, :2].set_axis(["patient_id", "side"], axis=1)
    counts = mm.evaluate(breasts.assign(score=np.linspace(0, 1, 1872)), labels=path).counts
    assert (counts["patients"], counts["positives"]) == (1775, 1316)
