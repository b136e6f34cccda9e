"""The six steps. Each is a function from input folders to an output folder."""
