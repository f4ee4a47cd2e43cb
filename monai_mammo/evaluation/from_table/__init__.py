"""From tables, as people save them, to typed cases."""
