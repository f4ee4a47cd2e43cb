"""Reader studies: a model against radiologists, or one way of reading against another."""
