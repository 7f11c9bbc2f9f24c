"""What each column is for: time, id, class or channel."""
