"""From a loop's batches to typed cases, across ranks. It imports torch, but neither ignite nor Lightning.

`Collector` is the way in. For each batch its `reader` finds the predictions (`finding`), asks what they mean (`trace`,
`origins`, `answers`), and keeps a few numbers per row (`tasks`, `ids`, `rows`). When the epoch ends it gathers the
ranks (`ranks`, `sampler_duplicates`) and turns the rows into `cases` (`scores`, `views`, `masks`, `boxes`).
"""
