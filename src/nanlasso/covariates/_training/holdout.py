"""Observed entries to hide from a model, so that its imputations can be scored."""

import numpy as np

from ..._util.linalg import cross_product, product
from ..._util.threads import BLOCK_ENTRIES, even_blocks, parallel_map
from ..._util.types import Array, Indices, Mask

#: Enough entries to tell apart errors that differ by 1%, but no more than a share of the data.
ENOUGH = 5000
SHARE = 0.08
COLUMN_SHARE = 0.15
#: Two columns go missing together if their patterns correlate above this.
TOGETHER = 0.6
PATTERN_ROWS = 400
#: Scoring a model means imputing every row that has a hidden entry, so those rows are limited.
SCORED_ENTRIES = 1_000_000
FEWEST_ROWS = 250
#: Errors past this many of their column's standard deviations count only linearly.
HUBER_BEND = 3.0


def choose_hidden(missing: Mask, rate: Array, groups: Indices) -> Mask:
    """Observed entries whose pattern resembles that of the missing ones. The same on every call.

    Columns lose entries in proportion to their `rate` of missing ones, and those that go missing
    together, as a block or a run, are hidden together. The rows of a group, which are numbered
    from 0, hide the same columns, so that none gives another's away.
    """
    rng = np.random.default_rng(0)
    n, p = missing.shape
    seeds = np.sort(rng.permutation(p)[: max(256, 2**21 // p)])
    grouped, companions = _companions(missing, seeds, rate)
    group_size = np.ones(len(seeds))
    group_size[grouped] = companions.sum(axis=1)

    # A complete column may still be missing from new rows, so every column has some chance.
    weight = rate[seeds] + 0.1 * rate.mean() + 1 / n
    step = max(1, n // max(FEWEST_ROWS, SCORED_ENTRIES // p))
    observed = n / step * (1 - rate)
    wanted = min(ENOUGH * np.sqrt(group_size.mean()), SHARE * observed.sum())
    # Once the columns that matter most have given their share, the others give no more either.
    gain = min(
        wanted / (weight @ observed[seeds]), 2 * COLUMN_SHARE * weight.sum() / (weight @ weight)
    )
    chance = np.minimum(gain * weight, COLUMN_SHARE) / group_size
    scored = np.zeros((groups.max() // step + 1, p), dtype=bool)
    blocks = even_blocks(len(scored), p, 2 * BLOCK_ENTRIES)

    def draw(task: tuple[slice, np.random.Generator]) -> None:
        rows, generator = task
        out = scored[rows]
        drawn = generator.random((len(out), len(seeds)), np.float32) < chance.astype(np.float32)
        out[:, seeds if len(seeds) < p else slice(None)] = drawn
        if len(grouped):
            out |= drawn[:, grouped].astype(np.float32) @ companions > 0

    parallel_map(draw, zip(blocks, [rng, *rng.spawn(len(blocks) - 1)], strict=True))
    hidden, rows = np.zeros((n, p), dtype=bool), np.flatnonzero(groups % step == 0)
    hidden[rows] = scored[groups[rows] // step] & ~missing[rows]
    return hidden


def _companions(missing: Mask, seeds: np.ndarray, rate: Array) -> tuple[np.ndarray, np.ndarray]:
    """Which seeds go missing together with other columns, and for each a row that marks them."""
    sample = missing[:: -(-len(missing) // PATTERN_ROWS)]
    n, count = len(sample), sample.view(np.uint8).sum(axis=0, dtype=np.uint16)
    if not rate.any():
        return seeds[:0], np.zeros((0, len(rate)), dtype=np.float32)
    pattern = sample - (count / n).astype(np.float32)
    # A column with under three missing entries could share them with another by chance.
    pattern *= ((count >= 3) / np.sqrt(np.maximum(count * (1 - count / n), 1))).astype(np.float32)
    whole = len(seeds) == len(rate)
    together = cross_product(pattern) if whole else product(pattern[:, seeds].T, pattern)
    together = together > max(TOGETHER, min(5 / np.sqrt(n), 0.95))
    grouped = np.flatnonzero(np.bincount(np.flatnonzero(together) // len(rate)) > 1)
    return grouped, together[grouped].astype(np.float32)


def huber_loss(errors: np.ndarray) -> Array:
    """Squared errors, but linear in the tails, so that no outlier decides a choice (Huber 1964)."""
    size = np.abs(errors, dtype=np.float64)
    return size**2 - np.maximum(size - HUBER_BEND, 0) ** 2
