# Any key can be set on the command line: --dataset_name cbis_ddsm --dataset_dir /data/cbis --fold 1 --size 512
imports:
  - $import os
  - $import torch
  - $import monai_mammo.training.user_folders as user_folders

bundle_root: .
ckpt_dir: "$@bundle_root + '/models' + ('/fold' + str(@fold) if @fold else '')"
device: "$torch.device('cuda' if torch.cuda.is_available() else 'cpu')"

# The data: the arguments of monai_mammo.load_datalist.
dataset_name: mias
dataset_dir: null
label: null
labels: null
columns: []
key_file: null
fold: 0
folds: 5
seed: 0

size: 1024  # a multiple of 32, which the U-Net's strides need
epochs: 50
batch_size: 8
learning_rate: 1.0e-3
weight_decay: 1.0e-2
balance: true  # draw positive and negative images equally often
val_interval: 1
patience: null  # stop after this many epochs without a better validation result
num_workers: "$min(4, os.cpu_count())"
feature_dir: "$user_folders.default_feature_dir()"  # for the configs with a frozen encoder
cache_gb: 8  # prepared images kept in memory, for each split in each process
cache_num: "$int(@cache_gb * 2**27 / @size**2)"

network_def:  # one logit per pixel
  _target_: UNet
  spatial_dims: 2
  in_channels: 1
  out_channels: 1
  channels: [16, 32, 64, 128, 256, 512]
  strides: [2, 2, 2, 2, 2]
  num_res_units: 2
  norm: batch
network: "$@network_def.to(@device, memory_format=torch.channels_last)"
loss:
  _target_: DiceCELoss
  sigmoid: true
  batch: true  # a lesion-free image has no Dice of its own
optimizer:
  _target_: torch.optim.AdamW
  params: "$@network.parameters()"
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
extra_handlers: []  # for the trainer
prepare_batch: "$monai.engines.default_prepare_batch"
collate: "$monai.data.list_data_collate"

prepared_keys: [image, mask]
prepare:
  - _target_: monai_mammo.PrepareMammogramd
    keys: "@prepared_keys"
    size: "@size"
drop_image: []
load_features: []
augment:
  - _target_: RandFlipd  # top to bottom only, so that the chest wall stays on the left
    keys: [image, mask]
    spatial_axis: 0
    prob: 0.5
  - _target_: RandAffined
    keys: [image, mask]
    mode: [bilinear, nearest]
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
    keys: [image, mask]
    track_meta: false
  - _target_: DeleteItemsd  # MONAI's engines look for the truth under "label"
    keys: label
  - _target_: CopyItemsd
    keys: mask
    names: label

val_postprocessing:
  _target_: AsDiscreted
  keys: pred
  threshold: 0.0  # a logit of 0 is a probability of 0.5
val_metric:
  val_jaccard:
    _target_: monai_mammo.JaccardIndex

# For evaluate.yaml: from the network's output to probabilities, and how those go back to the original pixels.
to_probability:
  _target_: Activationsd
  keys: pred
  sigmoid: true
nearest_interp: false
lesions: null  # centre or iou adds FROC

splits: [train, val]
val_split: val
items:
  _target_: monai_mammo.training.data.load_items
  name: "@dataset_name"
  root: "@dataset_dir"
  splits: "@splits"
  lesions: true
  label: "@label"
  labels: "@labels"
  columns: "@columns"
  key_file: "@key_file"
  fold: "@fold"
  folds: "@folds"
  seed: "@seed"
sampler:
  _target_: monai_mammo.training.data.balanced_sampler
  items: "@items"
  batch_size: "@batch_size"
  balance: "@balance"
keep_best:
  _target_: monai_mammo.training.weights.KeepBest
  folder: "@ckpt_dir"
  dataset: "@dataset_name"
  items: "@items"
  size: "@size"
  prepare: "@prepare"
  patience: "@patience"

train:
  preprocessing:
    _target_: Compose
    transforms: "$@prepare + @drop_image + @load_features + @augment + @finish"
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
    collate_fn: "@collate"
    sampler: "@sampler"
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
    prepare_batch: "@prepare_batch"
    train_handlers: "$@extra_handlers + @train#handlers"
    decollate: false

validate:
  preprocessing:
    _target_: Compose
    transforms: "$@prepare + @drop_image + @load_features + @finish"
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
    collate_fn: "@collate"
  inferer:
    _target_: SimpleInferer
  postprocessing: "@val_postprocessing"
  key_metric: "@val_metric"
  handlers: []
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: "@validate#dataloader"
    network: "@network"
    inferer: "@validate#inferer"
    prepare_batch: "@prepare_batch"
    postprocessing: "@validate#postprocessing"
    key_val_metric: "@validate#key_metric"
    val_handlers: "@validate#handlers"

initialize:
  - "$monai.utils.set_determinism(@seed)"
run:
  - _target_: monai_mammo.training.data.require_data
    root: "@dataset_dir"
  - _target_: monai_mammo.training.data.require_size
    size: "@size"
    network: "@network_def"
  - "$@keep_best"  # refuses a wrong folder before the images are read
  - "$@keep_best.attach(@train#trainer, @validate#evaluator)"
  - "$@train#trainer.run()"
