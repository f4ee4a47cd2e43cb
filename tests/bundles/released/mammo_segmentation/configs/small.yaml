# A size and a network that train in minutes on a CPU. Goes after train.yaml or inference.yaml.
size: 256
epochs: 30
learning_rate: 1.0e-2
num_workers: 0
network_def#channels: [8, 16, 32, 64, 128]
network_def#strides: [2, 2, 2, 2]
