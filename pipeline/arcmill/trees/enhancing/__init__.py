"""Enhanced dependencies by rules over the basic tree."""
