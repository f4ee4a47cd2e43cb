# A light decoder on the patch features of a frozen DINOv2. It learns from masks, circles or boxes.
# Needs the dinov2 extra. Goes after train.yaml or inference.yaml.
# The encoder runs once per image, and its features are cached on disk, so the checkpoint holds the decoder alone.
size: 784
encoder:
  _target_: monai_mammo.training.features.EncodePatchesd
  keys: image
  model: facebook/dinov2-small
  device: "@device"
  feature_dir: "@feature_dir"
+prepare: ["@encoder"]
drop_image:  # the memory holds only a small mask, and the path of each image's features
  - _target_: monai_mammo.training.targets.CompressMaskd
    keys: mask
    patch_size: "$@encoder.patch_size"
load_features:
  - _target_: monai_mammo.training.features.LoadPatchesd
    keys: image
augment: []  # the decoder mirrors the features itself
finish:
  - _target_: monai_mammo.training.targets.LesionTargetd
    keys: mask
collate:
  _target_: monai_mammo.training.features.pad_columns
  _mode_: callable

network_def:
  _target_: monai_mammo.LesionDecoder
  in_channels: "$@encoder.width"
loss:
  _target_: monai_mammo.LesionMapLoss
extra_handlers:
  - _target_: monai_mammo.training.schedule.DecayRate
    peak: "@learning_rate"
balance: false
epochs: 8
batch_size: 1
learning_rate: 1.0e-3
weight_decay: 0.05
num_workers: 0
cache_gb: 1.0e+6

val_interval: "@epochs"  # the rate falls to 0, so the last epoch is kept
val_postprocessing: null
val_metric:
  val_negative_loss:
    _target_: monai_mammo.training.schedule.negative_loss
    loss: "@loss"
to_probability:
  _target_: monai_mammo.training.outlines.OutlineLesionsd
  keys: pred
  size: "@size"
  cell_size: "$@encoder.cell_size"
nearest_interp: true
lesions: centre
