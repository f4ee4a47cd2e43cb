# Writes a lesion mask, on the file's own pixels, for every image file below --dataset_dir.
imports:
  - $import os
  - $import torch

bundle_root: .
fold: 0
ckpt_dir: "$@bundle_root + '/models' + ('/fold' + str(@fold) if @fold else '')"
checkpoint: "$@ckpt_dir + '/model.pt'"
check_record: true
output_dir: "$@bundle_root + '/inference'"
device: "$torch.device('cuda' if torch.cuda.is_available() else 'cpu')"
dataset_dir: null
size: 1024
batch_size: 8
num_workers: "$min(4, os.cpu_count())"

network_def:
  _target_: UNet
  spatial_dims: 2
  in_channels: 1
  out_channels: 1
  channels: [16, 32, 64, 128, 256, 512]
  strides: [2, 2, 2, 2, 2]
  num_res_units: 2
  norm: batch
network: "$@network_def.to(@device)"
weights:
  _target_: monai_mammo.training.weights.LoadWeights
  path: "@checkpoint"
  size: "@size"
  prepare: "@prepare"
  check: "@check_record"

prepare:
  - _target_: monai_mammo.PrepareMammogramd
    keys: image
    size: "@size"
preprocessing:
  _target_: Compose
  transforms: "$@prepare"
dataset:
  _target_: Dataset
  data:
    _target_: monai_mammo.training.data.find_images
    root: "@dataset_dir"
  transform: "@preprocessing"
dataloader:
  _target_: DataLoader
  dataset: "@dataset"
  batch_size: "@batch_size"
  num_workers: "@num_workers"
inferer:
  _target_: SimpleInferer
postprocessing:
  _target_: Compose
  transforms:
    - _target_: Activationsd
      keys: pred
      sigmoid: true
    - _target_: Invertd
      keys: pred
      transform: "@preprocessing"
      orig_keys: image
      nearest_interp: false
    - _target_: AsDiscreted
      keys: pred
      threshold: 0.5
    - _target_: monai_mammo.training.saving.SaveMaskd
      keys: pred
      output_dir: "@output_dir"
handlers:
  - "@weights"
  - _target_: monai_mammo.training.progress.Progress
    title: predict
evaluator:
  _target_: SupervisedEvaluator
  device: "@device"
  val_data_loader: "@dataloader"
  network: "@network"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  val_handlers: "@handlers"

run:
  - _target_: monai_mammo.training.data.require_data
    root: "@dataset_dir"
  - "$@evaluator.run()"
