"""PyTorch's settings for its compiler. Any may be set here, and none has an effect."""

job_id = None
cache_key_tag = dynamic_sources = unbacked_sources = ""
force_disable_caches = False
