"""Scenes that two real ranks play in one launch. Each rank writes what it saw to `<folder>/<rank>.json`."""

import json
import os
import sys
import time
import warnings
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from monai.data import DataLoader, DistributedSampler, IterableDataset, MetaTensor, partition_dataset
from monai.handlers import MetricsSaver

import monai_mammo as mm
from monai_mammo.collect import ranks
from tests.handlers.loops import ARGMAX, blobs, detections, evaluator, items, plain_engine, two_logits

LOGITS, LABELS = two_logits(5, seed=3)
BARE, NAMED = items(LOGITS, LABELS), items(LOGITS, LABELS, image_id=list("abcde"))
FILES = [
    item | {"image": MetaTensor(item["image"], meta={"filename_or_obj": f"{n}.png"})} for n, item in enumerate(BARE)
]
TWINS = items(LOGITS[[0, 1, 2, 3, 4, 0]], LABELS[[0, 1, 2, 3, 4, 0]])
MAPS = items(*blobs(5))
MANY, MANY_LABELS = two_logits(10)
EXAMS = items(MANY.reshape(5, 2, 2), MANY_LABELS.reshape(5, 2), patient_id=list("abcde"))
CLASSES = items(MANY.reshape(5, 4), [0, 1, 2, 3, 1])
PATCHES = items(MANY[:9], [0, 0, 0, 1, 1, 1, 0, 0, 0], image_id=list("aaabbbccc"))
BOXES = [{"found": found, "true": true, "image_id": n} for n, (found, true) in enumerate(zip(*detections(5)))]
MASK_OPTIONS = {"lesions": "iou", "protocol": None, "measures": ["jaccard", "hd95", "lesion_sensitivity_at_1"]}
MODELS = {
    "masks": (MAPS, MASK_OPTIONS),
    "exams": (EXAMS, {"views": ("L", "R")}),
    "classes": (CLASSES, {"measures": ["kappa", "auc_macro"]}),
    "patches": (PATCHES, {"patch_pooling": "mean"}),
}


def sampled(data, **options):
    return DataLoader(data, batch_size=2, sampler=DistributedSampler(data, **options))


def seen(result):
    return {"images": result.counts["images"], **result}


def in_engine(data, *others, loop=None, runs=1, **options):
    benchmark = mm.MammoBenchmark(verbose=False, report=False, **options)
    engine = evaluator(data, *others, benchmark, **(loop or {}))
    for _ in range(runs):
        engine.run()
    return seen(benchmark.result) | engine.state.metrics


def by_hand(loader, **options):
    metric = mm.MammoMetric(**options)
    for batch in loader:
        metric(batch["image"], batch["label"], batch)
    return seen(metric.aggregate())


def boxes_by_hand(images):
    metric = mm.MammoMetric()
    for image in images:
        metric([image["found"]], [image["true"]], image_id=[image["image_id"]])
    return seen(metric.aggregate())


def on_plain_engine(loader):
    engine = plain_engine()
    benchmark = mm.MammoBenchmark(engine=engine, output_transform=lambda batch: (batch["image"], batch["label"]))
    engine.run(loader)
    return seen(benchmark.result)


def first_batch_alone(loader):
    engine = evaluator(loader, mm.MammoBenchmark())
    try:
        engine.run()
    except mm.InputError as error:
        return f"iteration {engine.state.iteration}: {error}"


def late(rank):
    ranks.NOTE_AFTER_SECONDS = 0.2
    time.sleep(0.6 * rank)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        return in_engine(sampled(BARE)) | {"notes": [str(note.message) for note in notes]}


def scenes(rank, folder):
    """Those that must give the result of one process on the five cases."""

    def slowly(x):
        time.sleep(0.4 * rank)
        return x

    slow = torch.nn.Identity()
    slow.forward = slowly
    singles = {"key_val_metric": {"single_auc": mm.BinaryAUC(), "single_mcc": mm.MCC()}}
    padded = partition_dataset(NAMED, num_partitions=2, even_divisible=True)[rank]
    saver = MetricsSaver(
        folder, metric_details="mammo_score", batch_transform=lambda batch: [i["image"].meta for i in batch]
    )
    return {
        "sampler": lambda: in_engine(sampled(BARE, shuffle=False), loop={"postprocessing": ARGMAX}),
        "shuffled twice": lambda: in_engine(sampled(BARE), runs=2),
        "sampler with files": lambda: in_engine(sampled(FILES), saver, output_dir=folder / f"from_{rank}"),
        "a folder on rank 1": lambda: in_engine(sampled(BARE), output_dir=folder / "only_1" if rank else None),
        "uneven sampler": lambda: in_engine(sampled(BARE, even_divisible=False)),
        "plain engine": lambda: on_plain_engine(sampled(BARE)),
        "partition with ids": lambda: in_engine(padded),
        "3 and 2": lambda: in_engine([BARE[:3], BARE[3:]][rank]),
        "none on rank 1": lambda: in_engine([BARE, []][rank], loop=singles),
        "none on rank 0": lambda: in_engine([[], BARE][rank]),
        "an empty stream, twice": lambda: in_engine(DataLoader(IterableDataset([BARE, []][rank])), runs=2),
        "all on each with ids": lambda: in_engine(NAMED),
        "all on each with files": lambda: in_engine(FILES),
        "all on each, not distributed": lambda: in_engine(BARE, distributed=False),
        "by hand with ids": lambda: by_hand(sampled(NAMED)),
        "by hand with sampler": lambda: by_hand(loader := sampled(BARE), sampler=loader.sampler),
        "by hand, disjoint": lambda: by_hand(DataLoader(BARE[rank::2]), sampler="disjoint"),
        "a slow rank": lambda: in_engine([[], BARE][rank], timeout=1.5, loop={"network": slow, "batch_size": 1}),
    }


def other_scenes(rank):
    bad = items(LOGITS, torch.ones(5, 2) if rank else torch.eye(2)[LABELS])
    return {
        **{name: lambda m=model: in_engine(sampled(m[0]), **m[1]) for name, model in MODELS.items()},
        "boxes": lambda: boxes_by_hand((BOXES * 2)[rank:6:2]),
        "rank 0 alone": lambda: in_engine(BARE, distributed=False) if rank == 0 else None,
        "true twins": lambda: in_engine(sampled(TWINS, shuffle=False)),
        "by hand, unnamed": lambda: mm.MammoMetric()(LOGITS, LABELS),
        "all on each": lambda: first_batch_alone(BARE),
        "a late rank": lambda: late(rank),
        "rank 0 only": lambda: in_engine(NAMED, timeout=0.5) if rank == 0 else None,
        "bad on rank 1": lambda: in_engine(sampled(bad)),
        "after the faults": lambda: in_engine(sampled(BARE)),
        # Last, and with status 0, so that the launcher does not end rank 0 for us.
        "a rank dies": lambda: os._exit(0) if rank else in_engine(NAMED, timeout=1),
    }


def main(folder):
    dist.init_process_group("gloo", timeout=timedelta(seconds=77))
    rank, outcomes = dist.get_rank(), {}
    for name, play in (scenes(rank, folder) | other_scenes(rank)).items():
        dist.barrier()
        try:
            outcomes[name] = play()
        except (mm.InputError, RuntimeError) as error:
            outcomes[name] = str(error)
        (folder / f"{rank}.json").write_text(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
