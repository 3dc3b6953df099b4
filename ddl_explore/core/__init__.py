"""What both halves share."""
