"""The kinds of measure. Each file holds one: its measures, stored columns, tally, interval and report text.

To add a kind, write a subclass of `base.Kind` in a new file, and list it in `measures.KINDS`.
"""
