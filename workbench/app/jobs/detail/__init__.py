"""The selected job's plots and pictures."""
