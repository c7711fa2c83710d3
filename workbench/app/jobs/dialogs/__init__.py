"""The dialogs of the jobs pane."""
