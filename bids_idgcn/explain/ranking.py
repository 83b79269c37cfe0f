"""Edge maps as ranked tables, and how well they repeat between disjoint halves."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from bids_idgcn.core.records import Array, Atlas
from bids_idgcn.evaluation.permutations import p_values

TOP_SHARE = 0.1
EDGES_IN_EXPLANATION = 20


def edge_table(
    atlas: Atlas,
    *,
    importance: Array,
    kept_share: Array,
    effect_size: Array,
    haufe: Array,
    halves: Sequence[Array],
    tested: Array,
    null_maxima: Array,
    t: Array | float = np.nan,
    q: Array | float = np.nan,
) -> pd.DataFrame:
    """``halves`` are the half-sample models' maps.

    ``null_maxima`` holds each permutation's peak, and ``tested`` the real map on the same folds.
    """
    first, second = (np.array(atlas.names, dtype=object)[regions] for regions in atlas.edges)
    networks = np.array(atlas.networks or [None] * len(atlas), dtype=object)
    importance = np.where(kept_share > 0, importance, np.nan)
    table = pd.DataFrame(
        {
            "region_a": first,
            "region_b": second,
            "network_a": networks[atlas.edges[0]],
            "network_b": networks[atlas.edges[1]],
            "importance": importance,
            "rank": pd.Series(importance).rank(ascending=False, method="first").astype("Int64"),
            "top_10_percent": _in_top(importance),
            "screened_out": kept_share == 0,
            "kept_share": kept_share,
            "direction": pd.Series(np.sign(effect_size)).map({1: "higher", -1: "lower"}),
            "effect_size": effect_size,
            "stability": np.mean([_in_top(half) for half in halves], axis=0) if halves else np.nan,
            "haufe": haufe,
            "t": t,
            "q": q,
        }
    )
    if len(null_maxima):
        table["p_corrected"] = p_values(np.where(kept_share > 0, tested, np.nan), null_maxima)
    return table.sort_values("rank", kind="stable", ignore_index=True)


def _in_top(importance: Array) -> Array:
    top = np.zeros(len(importance), bool)
    top[np.argsort(-importance, kind="stable")[: math.ceil(TOP_SHARE * len(top))]] = True
    return top & (importance > 0)


def stability_table(maps: Mapping[tuple[str, str], Sequence[Array]]) -> pd.DataFrame:
    """From each (map, labels) to its versions, in which neighbours are one split's two halves."""
    rows = []
    for (name, labels), halves in maps.items():
        pairs = zip(halves[::2], halves[1::2], strict=True)
        r = pd.Series([np.corrcoef(a, b)[0, 1] if a.std() * b.std() else np.nan for a, b in pairs])
        rows.append((name, labels, r.mean(), r.min(), r.max(), r.count()))
    return pd.DataFrame(rows, columns=["map", "labels", "r", "r_min", "r_max", "splits"])


def strongest(contributions: torch.Tensor) -> tuple[Array, Array]:
    """The numbers and the values of each sample's largest of (samples, edges) contributions."""
    largest = contributions.abs().topk(min(EDGES_IN_EXPLANATION, contributions.shape[1])).indices
    return largest.cpu().numpy(), contributions.gather(1, largest).cpu().numpy()


def explanation_table(
    atlas: Atlas, samples: pd.DataFrame, edges: Array, contributions: Array
) -> pd.DataFrame:
    """One row for each of a sample's strongest edges."""
    sample, rank = np.indices(edges.shape).reshape(2, -1)
    first, second = (np.array(atlas.names, dtype=object)[r[edges.ravel()]] for r in atlas.edges)
    table = samples[["participant_id", "session_id"]].iloc[sample].reset_index(drop=True)
    table = table.assign(
        rank=rank + 1, region_a=first, region_b=second, contribution=contributions.ravel()
    )
    return table.sort_values(["participant_id", "session_id"], kind="stable", ignore_index=True)
