# Writes scores.csv for every image file below --dataset_dir.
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
  _target_: DenseNet121
  spatial_dims: 2
  in_channels: 1
  out_channels: 2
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
handlers:
  - "@weights"
  - _target_: monai_mammo.training.saving.SaveScores
    output_dir: "@output_dir"
  - _target_: monai_mammo.training.progress.Progress
    title: predict
evaluator:
  _target_: SupervisedEvaluator
  device: "@device"
  val_data_loader: "@dataloader"
  network: "@network"
  inferer: "@inferer"
  val_handlers: "@handlers"

run:
  - _target_: monai_mammo.training.data.require_data
    root: "@dataset_dir"
  - "$@evaluator.run()"
