"""From users' tables to typed cases. `model.read_models` shows the steps in their order.

First the columns get our names, with one row per image: `roles`, `predictions`, `output_columns`, `exam_rows` and
`box_columns`. Then `label_table` joins labels from a second table, which may be one of the `published` ones. Last, the
cells become labels, scores and boxes: `label_cells`, `labels`, `binary`, `classes` and `matching`. `spelling` and
`score_checks` refuse cells that are valid, but plainly not what they would be taken for.
"""
