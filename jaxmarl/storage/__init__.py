"""What a run keeps on disk: its folder, its checkpoints and where its numbers come from."""
