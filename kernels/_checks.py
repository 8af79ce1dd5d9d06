"""Checks of the parameters that several standard kernels share."""


def check_sizes(**sizes):
    for name, size in sizes.items():
        assert isinstance(size, int) and size > 0, f"{name} must be a positive integer, not {size}"


def check_attention(heads, kv_heads, dim, window, scale):
    check_sizes(heads=heads, kv_heads=kv_heads, dim=dim)
    assert heads % kv_heads == 0, "kv_heads must divide heads"
    # Other libraries write -1 for no window. Here it would hide every key.
    assert not window or window > 0, "window must be positive, or 0 for none"
    assert scale is None or scale > 0, "scale must be positive"
