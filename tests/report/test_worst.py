import numpy as np
import pytest

from tests.report.reading import Page

pytestmark = pytest.mark.usefixtures("undrawn")

VIEWS = {
    "image_id": list("abcdefgh"),
    "patient_id": ["p"] * 4 + ["q"] * 4,
    "study_id": ["s"] * 4 + ["t"] * 4,
    "laterality": list("LLRRLLRR"),
    "label": [1, 1, 0, 0, 0, 0, 0, 0],
    "score": [0.3, 0.1, 0.2, 0.2, 0.7, 0.9, 0.4, 0.4],
}


@pytest.mark.parametrize(
    ("level", "missed", "alarms"),
    [
        ("image", [["b", "p", "0.1"], ["a", "p", "0.3"]], [["f", "q", "0.9"], ["e", "q", "0.7"]]),
        ("breast", [["p", "s", "L", "0.2"]], [["q", "t", "L", "0.8"]]),
        ("exam", [["p", "s", "0.2"]], [["q", "t", "0.6"]]),
        ("patient", [["p", "0.2"]], [["q", "0.6"]]),
    ],
)
def test_errors_are_named_at_the_level_that_was_scored(level, missed, alarms):
    page = Page.of(VIEWS, level=level)
    assert page.table("Missed cancers")[1:] == missed
    assert page.table("Most confident false alarms")[1:] == alarms


def test_cases_without_ids_are_named_by_their_row_in_the_file(tmp_path):
    (tmp_path / "cases.csv").write_text("label,score,view\n0,0.1,CC\n1,0.2,MLO\n")
    page = Page.of(tmp_path / "cases.csv")
    assert page.table("Missed cancers (1)") == [["row", "view", "score"], ["3", "MLO", "0.2"]]
    assert "false alarms" not in page.text


def test_ids_break_ties_between_hard_predictions():
    page = Page.of({"image_id": list("zyxwvutsrqpo"), "label": [0] * 12, "prediction": [1] * 12})
    assert page.table("False alarms (10 of 12)") == [["image_id"], *map(list, "opqrstuvwx")]


def test_logits_keep_their_order_where_probabilities_saturate():
    page = Page.of({"image_id": list("abc"), "label": [0] * 3, "score": [50, 60, -1]})
    assert [row[0] for row in page.table("Most confident false alarms")[1:]] == ["b", "a"]


def test_without_a_threshold_nothing_is_called_a_miss():
    page = Page.of({"image_id": list("abc"), "label": [1, 1, 0], "score": [5, 4, 2]}, measures=["auc"])
    assert page.table("Cancers with the lowest scores")[1:] == [["b", "4"], ["a", "5"]]
    assert "Missed" not in page.text


def test_worst_masks_leave_out_the_perfect_the_empty_and_the_unknown():
    counts = np.array([[5, 0, 0], [0, 0, 0], [np.nan] * 3, [1, 1, 2], [0, 3, 0], [0, 0, 2000]])
    page = Page.of({"image_id": list("abcdef"), **dict(zip(["mask_tp", "mask_fp", "mask_fn"], counts.T))})
    expected = [["f", "0.0000", "2,000", "0"], ["e", "0.0000", "0", "3"], ["d", "0.2500", "3", "2"]]
    assert page.table("Worst masks (3)")[1:] == expected


def test_worst_lesions_and_false_marks():
    page = Page.of({"image_id": ["a", "b"], "lesion_scores": ["0.8", "missed"], "false_mark_scores": ["0.1", "0.6"]})
    assert page.table("Lesions with the lowest scores")[1:] == [["b", "missed"], ["a", "0.8"]]
    assert page.table("Most confident false marks")[1:] == [["b", "0.6"], ["a", "0.1"]]
