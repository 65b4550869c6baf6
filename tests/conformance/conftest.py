def pytest_collection_modifyitems(items):
    """A test of what the others have covered runs after them."""
    items.sort(key=lambda item: item.path.stem.endswith("_coverage"))
