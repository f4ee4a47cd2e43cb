# Goes after train.yaml. Scores the test split, or with --split val the split that picked the checkpoint.
split: test
val_split: "@split"
splits: ["@split"]
output_dir: "$@bundle_root + ('/eval' if @split == 'test' else '/eval_' + @split) + '/fold' + str(@fold)"
checkpoint: "$@ckpt_dir + '/model.pt'"
check_record: true
cache_num: 0
protocol: yaqub2023
threshold: 0.5

weights:
  _target_: monai_mammo.training.weights.LoadWeights
  path: "@checkpoint"
  size: "@size"
  prepare: "@prepare"
  dataset: "@dataset_name"
  items: "@items"
  check: "@check_record"
benchmark:
  _target_: monai_mammo.MammoBenchmark
  protocol: "@protocol"
  output_dir: "@output_dir"
  mask_key: mask
  activation: none
  mask_threshold: "@threshold"
  lesions: "@lesions"

# The prediction goes back to the file's own pixels and meets the true mask there, so the score is comparable between
# sizes, and a lesion that resizing or cropping would lose still counts.
batch_size: 1
load:
  _target_: monai_mammo.LoadMammogramd
  keys: [image, mask]
prepared_keys: [image]
validate#preprocessing#transforms: "$[@load] + @prepare + @load_features"
validate#postprocessing:
  _target_: Compose
  transforms:
    - "@to_probability"
    - _target_: Invertd
      keys: pred
      transform: "@validate#preprocessing"
      orig_keys: image
      nearest_interp: "@nearest_interp"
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
