"""From a claim and its passages to a verdict. builder.py puts the parts together."""
