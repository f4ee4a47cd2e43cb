# A linear head on a frozen DINOv2. Needs the dinov2 extra. Goes after train.yaml or inference.yaml, and small.yaml.
# The encoder runs once an image, as the last cached transform, so the network and its checkpoint are the head alone.
encoder:
  _target_: monai_mammo.training.dinov2.Dinov2Featuresd
  keys: image
  model: facebook/dinov2-small
  device: "@device"
+prepare: ["@encoder"]
augment: []
network_def: "$torch.nn.Sequential(torch.nn.BatchNorm1d(@encoder.width, affine=False), torch.nn.Linear(@encoder.width, 2))"
epochs: 30
batch_size: 32
learning_rate: 1.0e-3
num_workers: 0
cache_gb: 1.0e+6  # a feature vector is tiny, so all are kept
