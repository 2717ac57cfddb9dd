"""The loss, the optimisers, the training loop and its checkpoints."""
