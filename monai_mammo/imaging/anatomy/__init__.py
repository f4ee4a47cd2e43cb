"""Finding the breast, the pectoral muscle and what lies outside them."""
