title: Lesion detection
task: detection
primary: map_50
measures:
  - lesion_sensitivity_at_0.1
  - lesion_sensitivity_at_0.3
  - lesion_sensitivity_at_0.5
  - lesion_sensitivity_at_1
  - lesion_sensitivity_at_2
  - lesion_sensitivity_at_4
  - map_50
  - map
  - auc
