"""A small 2-D RetinaNet of MONAI's, trained for a moment. It needs torchvision."""

import numpy as np
import torch
from monai.apps.detection.networks.retinanet_detector import RetinaNetDetector
from monai.apps.detection.networks.retinanet_network import RetinaNet, resnet_fpn_feature_extractor
from monai.apps.detection.utils.anchor_utils import AnchorGeneratorWithAnchorShape
from monai.networks.nets.resnet import ResNet, ResNetBlock
from scipy import ndimage

import monai_mammo as mm

SHRINK = 4


def masses(root, count):
    """Reduced films, each with the boxes of its masses as MONAI orders them: rows first."""
    load, films = mm.LoadMammogramd(["image", "mask"]), []
    for item in mm.load_datalist("csv", root / "train.csv")[:count]:
        item = load(item)
        regions = ndimage.find_objects(ndimage.label(item["mask"][0].numpy())[0])
        boxes = torch.tensor([[r.start, c.start, r.stop, c.stop] for r, c in regions]).reshape(-1, 4) / SHRINK
        image = torch.nn.functional.avg_pool2d(item["image"].as_tensor(), SHRINK)
        labels = torch.zeros(len(boxes), dtype=torch.long)
        films.append({"image": image, "boxes": boxes, "labels": labels, "patient_id": item["patient_id"]})
    return films


def train(films, steps):
    torch.manual_seed(0)
    backbone = ResNet(ResNetBlock, [1] * 4, [8, 16, 32, 32], 2, n_input_channels=1, conv1_t_stride=(2, 2))
    features = resnet_fpn_feature_extractor(backbone, 2, returned_layers=[2])
    features.fpn = type(features.fpn)(2, [16], 32, features.fpn.extra_blocks)
    features.out_channels = 32
    anchors = AnchorGeneratorWithAnchorShape([1, 2], [[10, 10], [16, 16]])
    detector = RetinaNetDetector(RetinaNet(2, 1, 2, features, size_divisible=16), anchors)
    detector.set_atss_matcher(num_candidates=4)
    detector.set_hard_negative_sampler(32, 0.3, min_neg=8, pool_size=10)
    detector.set_box_selector_parameters(score_thresh=0.02, nms_thresh=0.2, detections_per_img=20)
    optimizer = torch.optim.Adam(detector.parameters(), 2e-3)
    for chosen in np.random.default_rng(0).integers(len(films), size=(steps, 4)):
        batch = [films[at] for at in chosen]
        optimizer.zero_grad()
        sum(detector([film["image"] for film in batch], batch).values()).backward()
        optimizer.step()
    return detector
