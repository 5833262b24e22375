"""A sentence's tree as SVG or as text."""
