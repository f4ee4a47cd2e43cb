# The region classifier with the settings of Sanghvi et al., for a GPU. Needs the dinov2 extra.
# Goes after train.yaml or inference.yaml.
# The regions are a detector's: give --detections, a table of image_id, xmin, ymin, xmax, ymax and score.
detections: null
input_files: ["@detections"]
size: 2048  # of the image that the crops are cut from
region_size: 448
prepare:
  - _target_: monai_mammo.training.dinov2.AddDetectionsd
    table: "@detections"
  - _target_: monai_mammo.PrepareMammogramd
    keys: image
    size: "@size"
  - _target_: monai_mammo.BreastRegionsd
    keys: image
    size: "@region_size"
augment:  # the crops have the axes region, channel, row and column
  - _target_: RandFlipd
    keys: image
    spatial_axis: 1
    prob: 0.5
  - _target_: RandFlipd
    keys: image
    spatial_axis: 2
    prob: 0.5
  - _target_: RandScaleIntensityd
    keys: image
    factors: 0.1
    prob: 1.0
prepare_batch:
  _target_: monai_mammo.training.regions.region_batch
  _mode_: callable

encoder:
  _target_: monai_mammo.PretrainedEncoder
  model: facebook/dinov2-base
  frozen_blocks: 3
network_def:
  _target_: monai_mammo.RegionClassifier
  encoder: "@encoder"
  in_features: "$@encoder.width"
activation: sigmoid
loss:
  _target_: monai_mammo.RegionClassifierLoss
balance: false  # the loss weights the positives
epochs: 100
patience: 5
batch_size: 4
learning_rate: 1.0e-6
cache_num: "$int(@cache_gb * 2**28 / (5 * @region_size**2))"
