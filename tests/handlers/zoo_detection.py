"""The scripts of a detection bundle, with the roles that those of the model zoo's have. They know nothing of us."""

import torch
from monai.engines import IterationEvents, SupervisedEvaluator
from monai.inferers import Inferer

from tests.handlers.loops import detections

FOUND, TRUE = detections(9, axes=3)


class Detector(torch.nn.Module):
    """Answers as MONAI's RetinaNetDetector does after `set_target_keys`, but needs no torchvision."""

    target_box_key, target_label_key, pred_score_key = "box", "kind", "kind_scores"

    def forward(self, images):
        return [dict(zip(("box", "kind_scores", "kind"), FOUND[int(image)].values())) for image in images]


class DetectorInferer(Inferer):
    def __init__(self, detector):
        self.detector = detector

    def __call__(self, inputs, network):
        return self.detector(inputs)


class BoxEvaluator(SupervisedEvaluator):
    def __init__(self, **arguments):
        super().__init__(prepare_batch=self.prepare, decollate=False, **arguments)
        self.add_event_handler(IterationEvents.MODEL_COMPLETED, self.one_item_per_image)

    @staticmethod
    def prepare(batch, *_):
        return [item["image"] for item in batch], [{"box": item["box"], "kind": item["kind"]} for item in batch]

    def one_item_per_image(self):
        self.state.output = [dict(zip(self.state.output, row)) for row in zip(*self.state.output.values())]


def scans():
    return [{"image": torch.tensor(n), "box": true["boxes"], "kind": true["labels"]} for n, true in enumerate(TRUE)]
