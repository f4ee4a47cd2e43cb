# Any key can be set on the command line: --dataset_name vindr --dataset_dir /data/vindr --fold 1 --size 512
imports:
  - $import os
  - $import torch

bundle_root: .
ckpt_dir: "$@bundle_root + '/models' + ('/fold' + str(@fold) if @fold else '')"
device: "$torch.device('cuda' if torch.cuda.is_available() else 'cpu')"

# The data: the arguments of monai_mammo.load_datalist.
dataset_name: mias
dataset_dir: null
label: null
fold: 0
folds: 5
seed: 0

size: 1024
epochs: 50
batch_size: 4
learning_rate: 1.0e-4
val_interval: 1
num_workers: "$min(4, os.cpu_count())"
cache_gb: 8  # prepared images kept in memory, for each split in each process
cache_num: "$int(@cache_gb * 2**28 / @size**2)"

network_def:  # two logits: not malignant, malignant
  _target_: DenseNet121
  spatial_dims: 2
  in_channels: 1
  out_channels: 2
network: "$@network_def.to(@device, memory_format=torch.channels_last)"
loss:
  _target_: torch.nn.CrossEntropyLoss
optimizer:
  _target_: torch.optim.AdamW
  params: "$@network.parameters()"
  lr: "@learning_rate"

prepare:
  - _target_: monai_mammo.PrepareMammogramd
    keys: image
    size: "@size"
augment:
  - _target_: RandFlipd  # top to bottom only, so that the chest wall stays on the left
    keys: image
    spatial_axis: 0
    prob: 0.5
  - _target_: RandAffined
    keys: image
    rotate_range: 0.15
    scale_range: [0.1, 0.1]
    padding_mode: zeros
    prob: 0.5
  - _target_: RandScaleIntensityd
    keys: image
    factors: 0.1
    prob: 0.5
finish:
  - _target_: EnsureTyped  # plain tensors pass through a network faster
    keys: image
    track_meta: false

splits: [train, val]
val_split: val
items:
  _target_: monai_mammo.training.data.load_items
  name: "@dataset_name"
  root: "@dataset_dir"
  splits: "@splits"
  lesions: false
  label: "@label"
  fold: "@fold"
  folds: "@folds"
  seed: "@seed"
keep_best:
  _target_: monai_mammo.training.weights.KeepBest
  folder: "@ckpt_dir"
  dataset: "@dataset_name"
  items: "@items"
  size: "@size"
  prepare: "@prepare"
  label: "@label"

train:
  preprocessing:
    _target_: Compose
    transforms: "$@prepare + @augment + @finish"
  dataset:
    _target_: CacheDataset
    data:
      _target_: monai_mammo.training.data.share
      items: "@items"
      split: train
    transform: "@train#preprocessing"
    cache_num: "@cache_num"
    num_workers: "@num_workers"
  dataloader:
    _target_: DataLoader
    dataset: "@train#dataset"
    batch_size: "@batch_size"
    num_workers: "@num_workers"
    sampler:
      _target_: monai_mammo.training.data.balanced_sampler
      items: "@items"
      batch_size: "@batch_size"
  inferer:
    _target_: SimpleInferer
  handlers:
    - _target_: ValidationHandler
      validator: "@validate#evaluator"
      interval: "@val_interval"
    - _target_: monai_mammo.training.data.SeedEpochs
      seed: "@seed"
    - _target_: monai_mammo.training.progress.Progress
      title: train
      evaluator: "@validate#evaluator"
  trainer:
    _target_: SupervisedTrainer
    device: "@device"
    max_epochs: "@epochs"
    train_data_loader: "@train#dataloader"
    network: "@network"
    optimizer: "@optimizer"
    loss_function: "@loss"
    inferer: "@train#inferer"
    train_handlers: "@train#handlers"
    decollate: false

validate:
  preprocessing:
    _target_: Compose
    transforms: "$@prepare + @finish"
  dataset:
    _target_: CacheDataset
    data:
      _target_: monai_mammo.training.data.share
      items: "@items"
      split: "@val_split"
    transform: "@validate#preprocessing"
    cache_num: "@cache_num"
    num_workers: "@num_workers"
  dataloader:
    _target_: DataLoader
    dataset: "@validate#dataset"
    batch_size: "@batch_size"
    num_workers: "@num_workers"
  inferer:
    _target_: SimpleInferer
  key_metric:
    val_auc:
      _target_: monai_mammo.BinaryAUC
  handlers: []
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: "@validate#dataloader"
    network: "@network"
    inferer: "@validate#inferer"
    key_val_metric: "@validate#key_metric"
    val_handlers: "@validate#handlers"
    decollate: false

initialize:
  - "$monai.utils.set_determinism(@seed)"
run:
  - _target_: monai_mammo.training.data.require_data
    root: "@dataset_dir"
  - "$@keep_best"  # refuses a wrong folder before the images are read
  - "$@keep_best.attach(@train#trainer, @validate#evaluator)"
  - "$@train#trainer.run()"
