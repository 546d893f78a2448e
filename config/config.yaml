# The demo. It applies only when no config is given, and its paths are relative to the checkout.
# README.md in this folder lists every setting.
corpus: demo/corpus
lexicon: demo/lexicon.txt
