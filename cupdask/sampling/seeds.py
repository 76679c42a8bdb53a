"""Seeds that come from names, so that no result depends on the order in which tasks run."""

from hashlib import blake2b


def named_seed(seed: int, *names: object) -> int:
    """A seed below 2**31, which every library takes, for the piece of work called `names`."""
    text = "/".join(map(str, (seed, *names)))
    return int.from_bytes(blake2b(text.encode(), digest_size=4).digest()) >> 1
