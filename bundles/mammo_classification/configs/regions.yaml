# The region classifier on a frozen DINOv2, for a CPU. Needs the dinov2 extra. Goes after train.yaml or inference.yaml.
# The regions are a detector's: give --detections, a table of image_id, xmin, ymin, xmax, ymax and score.
# The encoder runs once per image, as the last cached transform, so the checkpoint does not hold it.
detections: null
input_files: ["@detections"]
size: 1568
region_size: 140
encoder:
  _target_: monai_mammo.training.features.EncodeRegionsd
  keys: image
  model: facebook/dinov2-small
  device: "@device"
  feature_dir: "@feature_dir"
prepare:
  - _target_: monai_mammo.training.dinov2.AddDetectionsd
    table: "@detections"
  - _target_: monai_mammo.PrepareMammogramd
    keys: image
    size: "@size"
  - _target_: monai_mammo.BreastRegionsd
    keys: image
    size: "@region_size"
    margin: "$@size // 32"
  - "@encoder"
augment: []
prepare_batch:
  _target_: monai_mammo.training.regions.region_batch
  _mode_: callable

network_def:
  _target_: monai_mammo.RegionClassifier
  in_features: "$@encoder.width"
  blocks: 1
activation: sigmoid
loss:
  _target_: monai_mammo.RegionClassifierLoss
  positive_weight: 1.0  # the sampler balances the classes
extra_handlers:
  - _target_: monai_mammo.training.schedule.DecayRate
    peak: "@learning_rate"
epochs: 4
val_interval: "@epochs"  # the rate falls to 0, so the last epoch is kept
batch_size: 32
learning_rate: 1.0e-4
num_workers: 0
cache_gb: 1.0e+6  # five class tokens are tiny, so all are kept
