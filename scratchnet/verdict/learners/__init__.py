"""The opinions that a panel can seat. Each is an `Opinion`, as in verdict/learner.py."""
