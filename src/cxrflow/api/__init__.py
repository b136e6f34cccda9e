"""`Workspace` and its results: what the command line, the KFP components and a notebook all call."""
