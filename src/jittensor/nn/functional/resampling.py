"""Images and volumes sampled at other places."""

__all__: list[str] = []
