import pandas as pd
import pytest

import monai_mammo as mm
from monai_mammo.tables import csv_text

CORNERS = ["xmin", "ymin", "xmax", "ymax"]
IMAGES = pd.DataFrame({"image_id": list("abcd")})
LESIONS = pd.DataFrame([["a", 20, 40, 30, 60], ["b", 50, 10, 90, 20]], columns=["image_id", *CORNERS])
DETECTIONS = pd.concat([LESIONS, LESIONS[:1].assign(image_id="c")]).assign(score=[0.9, 0.5, 0.7])
# A hit, a false detection and a hit: precision is 1 at 51 of the 101 recalls, and 2/3 at the others.
EXPECTED = {"map": (51 + 50 * 2 / 3) / 101, "auc": 0.75, "lesion_sensitivity_at_0.1": 0.5}
LINE = "score i.csv --detections d.csv --lesions t.csv --protocol detection --bootstrap 0"


def check(found):
    assert {name: found[name] for name in EXPECTED} == pytest.approx(EXPECTED)


def sized(boxes, names, centred=False):
    width, height = boxes.xmax - boxes.xmin, boxes.ymax - boxes.ymin
    numbers = boxes.xmin + centred * width / 2, boxes.ymin + centred * height / 2, width, height
    return boxes.drop(columns=CORNERS).assign(**dict(zip(names.split(), numbers)))


def renamed(boxes, names):
    return boxes.rename(columns=dict(zip(CORNERS, names.split())))


@pytest.mark.parametrize(
    "detections",
    [
        renamed(DETECTIONS, "x0 y0 x1 y1")[["image_id", "x0", "x1", "y0", "y1", "score"]],
        renamed(DETECTIONS, "x1 y1 x2 y2").assign(width=999, height=999),
        sized(DETECTIONS, "x y width height").rename(columns={"score": "confidence"}),
        sized(DETECTIONS, "cx cy w h", centred=True),
        DETECTIONS.assign(image_id="scans/" + DETECTIONS.image_id + ".png"),
    ],
)
def test_each_form_of_box(command, detections):
    check(command(LINE, i=IMAGES, d=detections, t=LESIONS))


def test_every_column_can_be_named(command):
    tables = {
        name: each.rename(columns={"image_id": "key"}) for name, each in zip("idt", (IMAGES, DETECTIONS, LESIONS))
    }
    check(command(f"{LINE} --image-column key", **tables))
    check(command(f"{LINE} --image-column key", t=LESIONS))
    line, odd = f"{LINE} --image-column key", sized(DETECTIONS, "a b c e").rename(columns={"score": "p"})
    assert "--detections-score-column NAME" in command.error(line, d=odd)
    assert "--detections-xmin-column NAME" in command.error(line := f"{line} --detections-score-column p")
    flags = (f"--detections-{role}-column {name}" for role, name in zip(("xmin", "ymin", "width", "height"), "abce"))
    check(command(" ".join([line, *flags])))


def test_two_forms_are_asked_about(command):
    both = renamed(LESIONS, "x0 y0 x1 y1").assign(x2=0, y2=0)
    check(
        command.following(
            LINE,
            "--lesions-xmin-column x0 --lesions-ymin-column y0 --lesions-xmax-column x1 --lesions-ymax-column y1",
            i=IMAGES,
            d=DETECTIONS,
            t=both,
        )
    )


def test_lesions_on_images_that_were_not_searched(command):
    more = pd.concat([LESIONS, LESIONS.assign(image_id="z")])
    check(command.following(LINE, "--subset", i=IMAGES, d=DETECTIONS, t=more))


def test_classes_count_if_both_tables_have_them():
    found, true = DETECTIONS.assign(label=["mass", "calc", "mass"]), LESIONS.assign(label=["Mass", "calc"])
    assert mm.evaluate(IMAGES, "detection", detections=found, lesions=true)["map"] == 1
    check(mm.evaluate(IMAGES, "detection", detections=found, lesions=LESIONS))
    with pytest.raises(mm.InputError, match="no class in common"):
        mm.evaluate(IMAGES, "detection", detections=found.assign(label=1), lesions=true)


def test_the_images_own_labels_decide_the_auc():
    result = mm.evaluate(IMAGES.assign(label=[1, 0, 1, 0]), "detection", detections=DETECTIONS, lesions=LESIONS)
    assert result["auc"] == 1


def test_stored_detections_give_the_same_numbers(command, tmp_path):
    result = mm.evaluate(IMAGES, detections=DETECTIONS, lesions=LESIONS)
    (tmp_path / "predictions.csv").write_text(csv_text(result.columns()))
    check(command("score predictions.csv"))


def test_two_detectors_are_compared(command):
    line = "compare i.csv --detections d.csv --detections e.csv --lesions t.csv --measures map --bootstrap 20"
    row = command(line, i=IMAGES, d=DETECTIONS, e=DETECTIONS[:2], t=LESIONS)["differences"][0]
    assert row["difference"] == pytest.approx(EXPECTED["map"] - 1)
