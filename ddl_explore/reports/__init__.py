"""What leaves the product: exports and summaries."""
