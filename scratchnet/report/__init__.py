"""Pages and tables about runs, studies, prediction files and data sets."""
