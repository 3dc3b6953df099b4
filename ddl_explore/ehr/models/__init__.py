"""Models of a patient's history, all with the interface of `base.Predictor`."""
