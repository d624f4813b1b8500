"""Reading text without a model: its sentences, words, numbers and names."""
