"""Jobs: the store, the queue and its runners, sweeps and Slurm. Importing any of it imports no torch.

Its API is these modules, each imported by its path, so that listing jobs does not wait for what launches them.
"""

__all__ = ["devices", "errands", "events", "preflight", "runner", "store", "sweeps", "tickets"]
