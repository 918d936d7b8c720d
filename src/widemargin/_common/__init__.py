"""What the kernel and linear families share. It knows no estimator, and no scikit-learn."""
