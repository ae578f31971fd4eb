"""Pages and pictures of a map."""
