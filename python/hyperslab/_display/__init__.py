"""Pictures, HTML and the viewer."""
