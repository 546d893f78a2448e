# The demo. It applies only when no config is given, and its paths are relative to the checkout.
# README.md in this folder lists every setting.
corpus: demo/corpus
lexicon: demo/lexicon.txt
export_labels: [pfile, ctm]
infer: {format: ark, scores: posteriors, level: phones}
