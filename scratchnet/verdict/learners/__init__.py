"""The base learners of an ensemble. verdict/learner.py has their interface."""
