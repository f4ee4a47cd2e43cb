# Attention pooling over the patch features of a frozen DINOv2, for a data set that has labels and no lesion positions.
# Needs the dinov2 extra. Goes after train.yaml or inference.yaml.
size: 784
encoder:
  _target_: monai_mammo.training.features.EncodePatchesd
  keys: image
  model: facebook/dinov2-small
  device: "@device"
  feature_dir: "@feature_dir"
+prepare: ["@encoder"]
drop_image:  # the memory holds only the path of each image's features
  - _target_: DeleteItemsd
    keys: image
load_features:
  - _target_: monai_mammo.training.features.LoadPatchesd
    keys: image
augment: []
collate:
  _target_: monai_mammo.training.features.pad_columns
  _mode_: callable

network_def:
  _target_: monai_mammo.AttentionPooling
  in_channels: "$@encoder.width"
extra_handlers:
  - _target_: monai_mammo.training.schedule.DecayRate
    peak: "@learning_rate"
epochs: 8
batch_size: 1
learning_rate: 3.0e-4
weight_decay: 0.05
num_workers: 0
cache_gb: 1.0e+6
