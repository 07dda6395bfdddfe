"""The makers' figures for dense bf16 arithmetic on the tensor cores."""

# By a part of the card's name, the most particular first. TFLOP/s.
_PEAKS = {"H100 PCIe": 756, "H100 NVL": 835, "H200 NVL": 835, "H100": 989, "H200": 989, "A100": 312}


def bf16_peak(card_name: str) -> float | None:
    """FLOP/s, or None for a card that is not listed."""
    return next((peak * 1e12 for part, peak in _PEAKS.items() if part in card_name), None)
