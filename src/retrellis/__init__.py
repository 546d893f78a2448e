"""Train a hybrid neural-network/HMM acoustic model on your own speech, and align it."""
