"""LIBSVM's text formats, to and from a kernel machine's record. It knows no estimator."""
