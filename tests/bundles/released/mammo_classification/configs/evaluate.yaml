# Goes after train.yaml. Scores the test split, or with --split val the split that picked the checkpoint.
split: test
val_split: "@split"
splits: ["@split"]
output_dir: "$@bundle_root + ('/eval' if @split == 'test' else '/eval_' + @split) + '/fold' + str(@fold)"
checkpoint: "$@ckpt_dir + '/model.pt'"
check_record: true
cache_num: 0
protocol: [yaqub2023, sanghvi2026]

weights:
  _target_: monai_mammo.training.weights.LoadWeights
  path: "@checkpoint"
  size: "@size"
  prepare: "@prepare"
  dataset: "@dataset_name"
  items: "@items"
  label: "@label"
  check: "@check_record"
benchmark:
  _target_: monai_mammo.MammoBenchmark
  protocol: "@protocol"
  output_dir: "@output_dir"
  activation: softmax
validate#key_metric: null
validate#handlers:
  - "@weights"
  - "@benchmark"
  - _target_: monai_mammo.training.progress.Progress
    title: evaluate

run:
  - _target_: monai_mammo.training.data.require_data
    root: "@dataset_dir"
  - "$@validate#evaluator.run()"
