"""Starting, confining, pausing and ending worker processes."""
