"""Short keys that change whenever what they were made from does."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Give a key that changes whenever any of these JSON values does."""
    return digest_bytes(json.dumps(parts, sort_keys=True).encode())


def digest_bytes(data: bytes) -> str:
    """Give a key that changes whenever the bytes do."""
    return hashlib.blake2b(data, digest_size=12).hexdigest()
