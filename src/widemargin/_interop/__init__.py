"""Working inside other people's code: pipelines, the patch of scikit-learn, and skl2onnx."""
