"""From a claim and its passages to a verdict. Begin with plan.py, which puts the parts together."""
