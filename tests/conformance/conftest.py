import os

# TensorFlow reads these when it is first imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def pytest_collection_modifyitems(items):
    """A test of what the others have covered runs after them."""
    items.sort(key=lambda item: item.path.stem.endswith("_coverage"))
