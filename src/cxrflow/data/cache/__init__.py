"""What is worked out from each image, kept by content hash. It saves time, and changes no result."""
