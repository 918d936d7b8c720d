"""The kernel machines, as arrays in and arrays out. It knows no estimator, and no scikit-learn."""
