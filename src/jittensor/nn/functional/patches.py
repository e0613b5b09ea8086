"""Images cut into patches, and their pixels and channels shuffled."""

__all__: list[str] = []
