"""Images cut into patches and put together again, and their pixels and channels shuffled."""
