"""Edges gathered into pairs of networks."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import pandas as pd
import torch

from bids_idgcn.connectivity.edges import blocks
from bids_idgcn.core.records import Array, Atlas

WHOLE = "all edges"


def network_pairs(atlas: Atlas) -> pd.DataFrame:
    """``network_a``, ``network_b`` and the number of ``edges`` of each pair that has any."""
    return _pairs(atlas)[0].copy()


def pair_names(atlas: Atlas) -> list[str]:
    if not atlas.networks:
        return [WHOLE]
    return [f"{first} – {second}" for first, second, _ in network_pairs(atlas).to_numpy()]


@lru_cache(maxsize=8)
def _pairs(atlas: Atlas) -> tuple[pd.DataFrame, Array]:
    """The pairs, and the pair of each edge."""
    network, names = pd.factorize(pd.Series(atlas.networks or [WHOLE] * len(atlas)), sort=True)
    low, high = np.sort([network[end] for end in atlas.edges], axis=0)
    codes, pair, edges = np.unique(low * len(names) + high, return_inverse=True, return_counts=True)
    first, second = (names[end] for end in np.divmod(codes, len(names)))
    return pd.DataFrame({"network_a": first, "network_b": second, "edges": edges}), pair


def pair_sums(atlas: Atlas, values: torch.Tensor, edges: slice = slice(None)) -> torch.Tensor:
    """(samples, edges) to (samples, pairs), on the values' device. They may be a slice of edges."""
    table, pair = _pairs(atlas)
    own = torch.from_numpy(pair[edges]).to(values.device)
    pairs = torch.arange(len(table), device=values.device)
    total = values.new_zeros(len(values), len(table))
    # A product, since adding by index is not deterministic on a GPU.
    for block in blocks(len(own), len(table), budget=2**22):
        total += values[:, block] @ (own[block, None] == pairs).to(values.dtype)
    return total


def terms_table(
    atlas: Atlas, samples: pd.DataFrame, by_pair: Array, others: Mapping[str, Array]
) -> pd.DataFrame:
    """``AtlasMaps.terms``, from (samples, pairs) sums and the (samples,) other terms."""
    terms = np.array([*pair_names(atlas), *others], dtype=object)
    values = np.column_stack([by_pair, *others.values()])
    who = samples[["participant_id", "session_id"]].reset_index(drop=True)
    order = who.sort_values(list(who), kind="stable").index
    table = who.iloc[order.repeat(len(terms))].reset_index(drop=True)
    return table.assign(term=np.tile(terms, len(order)), contribution=values[order].ravel())
