"""Makes a model's word list from word lists, inflection tables and the treebank."""
