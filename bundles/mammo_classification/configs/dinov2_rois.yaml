# Goes after dinov2.yaml: the head sees the mean features of the five best-scored boxes, not the whole image.
# The boxes are a detector's: give --detections, a table of image_id, xmin, ymin, xmax, ymax and score.
detections: null
input_files: ["@detections"]
size: 448
prepare:
  - _target_: monai_mammo.LoadMammogramd
    keys: image
  - _target_: monai_mammo.training.dinov2.AddDetectionsd
    table: "@detections"
  - _target_: monai_mammo.ExtractRoisd
    keys: image
    size: "@size"
  - "@encoder"
