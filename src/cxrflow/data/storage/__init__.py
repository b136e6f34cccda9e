"""The data in the workspace and on a remote: adding it, versioning it, and sharing it."""
