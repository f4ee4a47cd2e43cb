site_name: monai_mammo
site_description: Mammography benchmarks and transforms for MONAI
strict: true
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            force_inspection: true  # options that are declared once join a signature only when it is imported
            heading_level: 3
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - Overview: index.md
  - Getting started: getting-started.md
  - Scoring a model:
      - Classification: guides/classification.md
      - Density and BI-RADS: guides/multiclass.md
      - Exam, multi-label and patch models: guides/exam-models.md
      - Segmentation: guides/segmentation.md
      - Detection: guides/detection.md
      - Bundles, with one flag: guides/bundle-flag.md
      - Lightning: guides/lightning.md
      - Several processes: guides/several-processes.md
      - Your own measures: guides/custom-measures.md
  - Reporting results:
      - Tables of predictions: guides/tables.md
      - Comparing models: guides/compare.md
      - Reader studies: guides/reader-studies.md
      - From predictions to a paper: guides/paper.md
      - The HTML report: guides/report.md
  - Images and training:
      - Transforms: guides/transforms.md
      - Data sets: guides/datasets.md
      - Preparing images: guides/prepare.md
      - Baselines: guides/baselines.md
  - Methods:
      - Measures: methods/measures.md
      - Intervals and tests: methods/intervals.md
      - How a loop's outputs are read: methods/loop-outputs.md
      - Reader studies: methods/reader-studies.md
      - Figures: methods/figures.md
      - Finding the breast: methods/anatomy.md
      - Baselines: methods/baselines.md
  - Reference:
      - Python API: reference/api.md
      - Commands: reference/commands.md
      - Protocols and options: reference/protocols.md
      - Columns: reference/columns.md
      - Stored files: reference/stored-files.md
      - Image formats: reference/image-formats.md
      - Transforms: reference/transforms.md
      - Data sets: reference/datasets.md
      - Bundles: reference/bundles.md
  - Project:
      - Performance: performance.md
      - Timings: timings.md
      - Architecture: architecture.md
      - Contributing: contributing.md
