import pytest

from monai_mammo import InputError, MammoWarning
from monai_mammo.datasets import group_exams

VIEWS = ["L-CC", "R-CC", "L-MLO", "R-MLO"]


def exam(study, views, **fields):
    ids = {"patient_id": "p", "study_id": study, "view_modifier": ""}
    return [
        {"image": f"{study}/{number}", "laterality": view[0], "view": view[2:], "label": int(view[0] == "L")}
        | ids
        | {"birads": "4" if view[0] == "L" else "1"}
        | fields
        for number, view in enumerate(views)
    ]


def images(item):
    return [item[view] for view in VIEWS]


def test_exams_collate_with_one_label_per_view():
    from monai.data import list_data_collate

    batch = list_data_collate(group_exams(exam("a", VIEWS[::-1]) + exam("b", VIEWS, birads="2")))
    assert batch.keys() == {*VIEWS, "label", "patient_id", "study_id"}
    assert batch["L-CC"] == ["a/3", "b/0"]
    assert batch["label"].tolist() == [[1, 0, 1, 0]] * 2


def test_a_retake_wins_and_a_special_view_never_does():
    items = exam("a", [*VIEWS, "L-CC", "L-XCCL"]) + exam("a", ["R-CC"], view_modifier="magnification")
    items += exam("a", ["L-MLO"], synthesized="1")
    assert images(group_exams(items)[0]) == ["a/4", "a/1", "a/2", "a/3"]
    assert images(group_exams(items, repeated="first")[0]) == ["a/0", "a/1", "a/2", "a/3"]
    with pytest.raises(InputError, match=r"\(study a\) has L-CC twice"):
        group_exams(items, repeated="error")


def test_missing_views():
    items = exam("a", VIEWS) + exam("b", VIEWS[:3]) + exam("c", ["L-CC", "L-MLO"])
    with pytest.warns(MammoWarning, match="2 exams? with a missing view"):
        assert [item["study_id"] for item in group_exams(items)] == ["a"]
    with pytest.warns(MammoWarning, match="1 exams? with a missing view"):
        assert images(group_exams(items, missing="copy")[1]) == ["b/0", "b/1", "b/2", "b/1"]
    with pytest.raises(InputError, match="lacks R-MLO"):
        group_exams(items, missing="error")
    with pytest.raises(InputError, match="no exam has the four views"):
        group_exams(items[4:])
