"""What runs before 0.4.0 need to predict as they did, and new runs don't. None of it can train."""
