"""Each kind of model, with outputs that 16 bits hold exactly. So autocast must not change any measure."""

import torch
from monai.data import DataLoader
from monai.engines import SupervisedEvaluator
from monai.transforms import Activationsd, AsDiscreted, Compose, Lambdad

import monai_mammo as mm

CASES = 21  # odd, so that a sampler for two ranks repeats one


class Passing(torch.nn.Module):
    """A linear layer that changes no value. Under autocast its output has 16 bits."""

    def forward(self, image):
        return torch.nn.functional.linear(image, torch.eye(image.shape[-1], device=image.device))


def logits(truth):
    """Noisy logits that are odd multiples of 1/16, so that none lies on a threshold."""
    return ((2.0 * truth - 1 + torch.randn(truth.shape)).clamp(-3, 3) * 8).floor() / 8 + 1 / 16


def _binary(n):
    return torch.tensor([n % 2]), torch.tensor([n % 2])


def _classes(count):
    return lambda n: (torch.eye(count)[n % count], torch.tensor(n % count))


def _heads(*shape):
    return lambda n: ((torch.rand(shape) < 0.4).long(),) * 2


def _mask(n):
    mask = torch.zeros(1, 32, 32, dtype=torch.uint8)
    mask[0, n : n + 8, 4:14] = n % 4 > 0
    return 2 * mask, mask


def _cut(*first):
    return Compose([*first, Activationsd("pred", sigmoid=True), AsDiscreted("pred", threshold=0.5)])


# For each kind: the signal and the label of case n, the loop's postprocessing, and the benchmark's options.
KINDS = {
    "binary": (_binary, None, {}),
    "thresholded": (_binary, _cut(Lambdad("pred", lambda z: z / 2)), {}),
    "two logits": (_classes(2), AsDiscreted("pred", argmax=True), {}),
    "density": (_classes(4), AsDiscreted("pred", argmax=True), {"protocol": "density"}),
    "multi-label": (_heads(3), _cut(), {"channel": 1}),
    "exam": (_heads(2, 2), None, {"views": ("L", "R"), "channel": 1}),
    "masks": (_mask, _cut(), {}),
    "boundaries": (_mask, None, {"measures": ["dice", "hd95", "assd", "surface_dice_2"]}),
    "lesions": (_mask, None, {"lesions": "centre", "lesion_floor": 0.6}),
}


def items(kind):
    torch.manual_seed(0)
    pairs = [KINDS[kind][0](n) for n in range(CASES)]
    return [{"image": logits(signal), "label": label, "patient_id": n} for n, (signal, label) in enumerate(pairs)]


def measures(kind, device, autocast, **loader_options):
    """What the benchmark gives on a real evaluator."""
    _, postprocessing, options = KINDS[kind]
    benchmark = mm.MammoBenchmark(verbose=False, **options, distributed=bool(loader_options))
    loader = DataLoader(items(kind), batch_size=4, **loader_options)
    evaluator = SupervisedEvaluator(device, loader, Passing(), postprocessing=postprocessing, val_handlers=[benchmark])
    with torch.autocast(torch.device(device).type, enabled=autocast):
        evaluator.run()
    return dict(benchmark.result)
