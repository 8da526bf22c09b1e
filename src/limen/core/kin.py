"""Which rows are copies or near copies of each other, and so must be held out together.

A model that has seen a row's twin has seen the row. Three kinds are found: equal rows; rows that are equal in most
columns, as one customer's are on several dates; and rows that lie far nearer to each other than to any third, as
repeated measurements do.
"""

import numpy as np

from limen.core.features import Features
from limen.core.records import Array, Doubles, Mask

_FEW_COPIES = 8  # more may be a pattern that new rows will have too, which then belongs in every fold
_FEW_VALUES = 25  # a column with more, or a table with more patterns, is too fine to repeat by chance
_PROBES, _NEIGHBOURS, _AXES = 48, 128, 16
_GAP = 2.0  # times the steepest rise that chance gives from one neighbour's distance to the next one's
_LEAST_GROUPS = 10  # of near copies in each class; fewer tight clusters are the class's shape


def kin_groups(
    rows: Array, labels: Array, features: Features, groups: Array | None = None, are_outcomes: bool = True
) -> Array:
    """Number each row's group from 0. A row that the given `groups` put with others stays with those.

    Labels are positions. Unless they `are_outcomes` they only mark rows, and two copies need not agree in them.
    """
    own = np.arange(len(rows)) if groups is None else np.unique(groups, return_inverse=True)[1]
    alone, found = np.bincount(own)[own] == 1, -1 - own
    if alone.any():
        rows, labels = (rows, labels) if alone.all() else (rows[alone], labels[alone])
        is_category = np.array([feature.kind == "category" for feature in features])
        _, firsts, copies = np.unique(_copies(rows, labels * are_outcomes, is_category), True, True)
        is_coarse = 2 * len(np.unique(digests(rows[firsts]))) < len(firsts)  # rows then meet by chance
        found[alone] = copies if is_coarse else near_copies(rows[firsts], labels[firsts])[copies]
    return in_order_of_appearance(found)


def kin_of_points(places: Array, labels: Array) -> Array:
    """Groups of labelled pixels, given their rows and columns: the patches that they fill, or their tight clusters."""
    width = places.max() + 2
    cells = (labels.astype(np.int64) * width + places[:, 0]) * width + places[:, 1]
    touching = np.any([np.isin(cells + step, cells) for step in (1, -1, width, -width)], axis=0)
    if touching.mean() > 0.75:  # as random points do only once they take a third of all pixels
        return linked(np.c_[places, 2 * labels], 1.5)
    return near_copies(places, labels) * (labels.max() + 1) + labels


def in_order_of_appearance(groups: Array) -> Array:
    _, firsts, positions = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[positions]


def _copies(rows: Array, labels: Array, is_category: Mask) -> Array:
    """Equal rows, then rows that are equal but for a few columns, unless new rows would repeat them as well."""
    groups = np.arange(len(rows))
    for columns in (np.ones(rows.shape[1], bool), _steady_columns(rows)):
        if columns is None:
            continue
        values = rows if columns.all() else rows[:, columns]
        _, firsts, patterns, counts = np.unique(digests(values), True, True, True)
        # A few rows of any table agree in most columns. Kin show in a large part of it.
        if len(firsts) < len(rows) * (1 if columns.all() else 2 / 3):
            common = _is_chance(values, is_category[columns], firsts, counts)
            are_independent = _labels_vary(patterns, counts, labels)
            common |= (counts > _FEW_COPIES) & ((_FEW_VALUES * counts > len(rows)) | are_independent)
            groups = np.where(common[patterns], groups, firsts[patterns])
    return groups


def digests(rows: Array) -> Array:
    """64 bits that are the same for equal rows."""
    digests = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        digests += np.where(column == column, column + np.float64(0), np.nan).view(np.uint64)
        digests ^= digests >> np.uint64(29)
        digests *= np.uint64(0x9E3779B97F4A7C15)
    return digests


def _steady_columns(rows: Array) -> Mask | None:
    """Those in which rows agree when they agree in the finest column that repeats, if they are most but not all."""
    count = min(len(rows), int(12 * len(rows) ** 0.5))  # which would hold 72 pairs if every row had one twin
    some = rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]
    ordered = np.sort(some, axis=0)
    ties = (ordered[1:] == ordered[:-1]).sum(axis=0)
    key = np.where(ties >= count**2 / len(rows) / 4, ties, count).argmin()
    some = some[np.argsort(some[:, key])]
    tied = np.flatnonzero(some[1:, key] == some[:-1, key])
    agreeing = ~((some[tied] < some[tied + 1]) | (some[tied] > some[tied + 1]))
    steady = agreeing.sum(axis=0) > 0.8 * len(tied)
    return steady if 0.5 < steady.mean() < 1 else None


def _is_chance(rows: Array, is_category: Mask, firsts: Array, counts: Array) -> Mask:
    """For each pattern, whether coarse columns, if they were independent, would give about as many rows of it."""
    expected = np.full(len(firsts), float(len(rows)))
    for column, is_coarse in zip(rows.T, is_category, strict=True):
        values, positions = np.unique(column[firsts], return_inverse=True)
        if len(values) > _FEW_VALUES and not is_coarse:
            return np.zeros(len(firsts), bool)
        expected *= np.bincount(positions, counts)[positions] / len(rows)
    # A pattern that occurs at all has one row, and expects the others. Copying a table multiplies all alike.
    return 4 * expected >= counts


def _labels_vary(patterns: Array, counts: Array, labels: Array) -> bool:
    """Whether two rows of a frequent pattern differ in label at least half as often as any two rows do."""
    order = np.random.default_rng(0).permutation(np.flatnonzero(counts[patterns] > _FEW_COPIES))
    shuffled = labels[order]
    paired = labels[order[np.argsort(patterns[order], kind="stable")]]
    return bool(2 * np.count_nonzero(paired[1:] != paired[:-1]) > np.count_nonzero(shuffled[1:] != shuffled[:-1]))


def near_copies(rows: Array, labels: Array) -> Array:
    """Groups of distinct rows, where the distance to a typical row's neighbours jumps from one to the next."""
    groups, rng = np.arange(len(rows)), np.random.default_rng(0)
    if len(rows) < 2 * _LEAST_GROUPS:
        return groups
    points = _standard_points(rows, rng)
    sizes = np.bincount(labels)
    # The smallest class is probed by itself, since that is the one which people pad with perturbed copies.
    rarest = np.flatnonzero(labels == np.where(sizes > 0, sizes, len(rows) + 1).argmin())
    for among in (groups, rarest):
        if radius := _gap(points, rng.choice(among, min(len(among), _PROBES), replace=False)):
            joined = linked(points[among], radius)
            pieces = np.bincount(np.unique([labels[among], joined], axis=1)[0])
            # A chain of rows through a dense region is no set of copies.
            kept = (pieces >= _LEAST_GROUPS)[labels[among]] & (np.bincount(joined)[joined] <= _NEIGHBOURS)
            groups[among[kept]] = len(rows) + joined[kept]
            break
    return groups


def linked(points: Array, radius: float) -> Array:
    """The connected components of points that lie within a radius of each other."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    distances, others = KDTree(points).query(points, _FEW_COPIES + 1, distance_upper_bound=radius)
    near = np.isfinite(distances)
    links = coo_array((near[near], (np.nonzero(near)[0], others[near])), shape=(len(points),) * 2)
    return connected_components(links, directed=False)[1]


def _standard_points(rows: Array, rng: np.random.Generator) -> Doubles:
    """Columns of equal spread, along a few random axes where there are many, which roughly keeps distances."""
    some = rows[rng.permutation(len(rows))[:500]].astype(np.float64)
    some = np.ma.masked_invalid(some)
    centres, spreads = some.mean(axis=0).filled(0), some.std(axis=0).filled(0)
    points = (rows - centres) / np.where(spreads > 0, spreads, np.inf)
    points[~np.isfinite(points)] = 0
    return points @ rng.standard_normal((rows.shape[1], _AXES)) if rows.shape[1] > _AXES else points


def _gap(points: Doubles, probes: Array) -> float:
    """A distance in the middle of the jump, or 0 if there is none."""
    lengths, count = np.einsum("ij,ij->i", points, points), min(_NEIGHBOURS, len(points) // _LEAST_GROUPS + 1)
    squares = points[probes] @ (-2 * points.T) + lengths
    nearest = np.sort(np.partition(squares, count, axis=1)[:, : count + 1])[:, 1:] + lengths[probes, None]
    typical = np.sqrt(np.median(nearest, axis=0).clip(1e-12))
    # Distances rise fastest where rows lie on a line. The median distance to the k-th neighbour is then as k - 1/3.
    rises = np.diff(np.log(typical / (np.arange(1, count + 1) - 1 / 3)))
    near, far = typical[rises.argmax() :][:2]
    is_jump = rises.max() > np.log(_GAP) and len(probes) >= _LEAST_GROUPS
    return float(max(np.sqrt(near * far), far / 4)) if is_jump else 0.0
