"""The index, BM25 and prematch. Nothing here sees a label."""
