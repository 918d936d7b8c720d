"""scikit-learn's interface to the two families: parameters, input checks and attributes."""
