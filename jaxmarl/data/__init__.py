"""Episodes, the replay that stores them, and the batches that a learner reads."""
