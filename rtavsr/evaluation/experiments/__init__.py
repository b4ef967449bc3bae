"""The experiments of Reikeras (2011) and Bilmes (1999), on the corpora that are at hand."""
