"""What the checks of A0/01_random compare with: numpy's Mersenne Twister, and ways to get it wrong.

A function's `slip` names the one mistake that it is to make.
"""

import numpy as np

WORDS = 624
MASK32 = 0xFFFFFFFF
MULTIPLIER = 1812433253


def seeded(seed: int) -> np.ndarray:
    words = np.random.RandomState(seed).get_state(legacy=False)["state"]["key"]
    return np.append(words.astype(np.int64), WORDS)


def draw(state: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The next `count` words, and the state that they leave."""
    generator = np.random.MT19937(0)
    generator.state = {
        "bit_generator": "MT19937",
        "state": {"key": state[:WORDS].astype(np.uint32), "pos": int(state[WORDS])},
    }
    words = generator.random_raw(count).astype(np.int64)
    after = generator.state["state"]
    return words, np.append(after["key"].astype(np.int64), after["pos"])


def uniforms(state: np.ndarray, count: int) -> np.ndarray:
    return draw(state, count)[0] % 2**24 / 2**24


def seed_that_carries() -> int:
    """The seed for which adding j = 1 to the masked product gives exactly 2**32."""
    mixed = -pow(MULTIPLIER, -1, 2**32) % 2**32
    return mixed ^ (mixed >> 30)


def seed_words(seed: int, slip: str) -> list[int]:
    words = [seed]
    for j in range(1, WORDS):
        x = words[-1]
        product = MULTIPLIER * (x ^ (x >> 30))
        word = {
            "no j": product,
            "j - 1": product + j - 1,
            "brackets": (MULTIPLIER * x) ^ ((x >> 30) + j),
            "product first": ((MULTIPLIER * x) ^ (x >> 30)) + j,
            "or": MULTIPLIER * (x | (x >> 30)) + j,
            "% mask": (product + j) % MASK32,
            "2 ^ 32": (product + j) % 2 ^ 32,
            "short": product + j if j < WORDS - 1 else 0,
        }[slip]
        words.append(word & MASK32)
    return words


def twisted_words(state: np.ndarray, slip: str) -> list[int]:
    new = state.tolist()
    source = state.tolist() if slip == "copy" else new
    ring = WORDS + 1 if slip == "625" else WORDS
    top = 0x7FFFFFFF if slip == "masks" else 0x80000000
    rest = 0x7FFFFFF if slip == "seven digits" else MASK32 ^ top
    for j in range(WORDS - 1 if slip == "short" else WORDS):
        joined = (source[j] & top) | (source[(j + 1) % ring] & rest)
        tested = {"shifted": joined >> 1, "own": source[j], "always": 1, "never": 0}
        odd = tested.get(slip, joined) & 1
        new[j] = (joined >> 1) ^ (odd * 0x9908B0DF) ^ source[(j + 397) % ring]
    return new[:WORDS]


def tempered(word: int, slip: str = "") -> int:
    y = word = int(word)
    steps = [(-11, MASK32), (7, 0x9D2C5680), (15, 0xEFC60000), (-18, MASK32)]
    for number, (shift, mask) in enumerate(steps, 1):
        source = word if slip == "original" else y
        leftwards = (shift > 0) != (slip == f"turned {number}")
        moved = source << abs(shift) if leftwards else source >> abs(shift)
        if slip == "mask all":
            y = (y ^ moved) & mask
        elif slip != f"step {number}":
            y ^= moved & mask
    return y


def polar(radius: np.ndarray, angle: np.ndarray) -> np.ndarray:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


def points(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    return polar(np.sqrt(-2 * np.log1p(-u)), 2 * np.pi * v)


def _blocks(values: np.ndarray, slip: str) -> np.ndarray:
    if slip == "neighbours":
        return points(values[0::2], values[1::2]).ravel()
    u, v = values.reshape(-1, 2, 8).swapaxes(0, 1)
    pairs = points(v, u) if slip == "swapped" else points(u, v)  # (blocks, 8, 2)
    return (pairs[..., ::-1] if slip == "sine first" else pairs).swapaxes(1, 2).ravel()


def normals(state: np.ndarray, n: int, slip: str = "") -> np.ndarray:
    stream = uniforms(state, n + 16)
    out = stream[:n].copy()
    whole = 16 * ((n - 1 if slip == "last block" else n) // 16)
    out[:whole] = _blocks(out[:whole], slip)
    if (n % 16 or slip == "always") and slip != "no tail":
        fresh = {"stale": out[-16:], "no waste": stream[whole : whole + 16]}.get(slip, stream[n:])
        out[-16:] = _blocks(fresh, slip)
    return out


def shuffled(state: np.ndarray, items: np.ndarray, slip: str = "") -> list[int]:
    result, n = items.tolist(), len(items)
    places = range(1, n) if slip == "upwards" else range(n - 1, 1 if slip == "short" else 0, -1)
    for i, word in zip(places, draw(state, n)[0].tolist(), strict=False):
        picks = {
            "i": word % i,
            "n": word % n,
            "brackets": word % i + 1,
            "float": (word % 2**24 * (i + 1)) >> 24,
        }
        j = picks.get(slip, word % (i + 1))
        result[i], result[j] = result[j], result[j if slip == "lost" else i]
    return result
