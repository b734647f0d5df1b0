"""True groups against a rule's classes and probabilities: confusion tables, ROC curves and calibration."""
