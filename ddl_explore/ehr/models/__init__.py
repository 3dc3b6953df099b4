"""Models of a patient history."""
