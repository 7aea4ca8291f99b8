"""Read files into rows, write them atomically, and download and cache them."""
