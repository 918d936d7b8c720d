"""LIBSVM's model files, and the statistics of its tools. It knows no estimator."""
