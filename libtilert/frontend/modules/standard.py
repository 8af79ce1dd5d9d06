"""The parts of Python's standard modules that are easier said in Python."""

import itertools
import math


def combinations(iterable, r):
    pool = tuple(iterable)
    if r == 0:
        yield ()
        return
    for at, first in enumerate(pool):
        yield from ((first, *rest) for rest in combinations(pool[at + 1 :], r - 1))


def permutations(iterable, r=None):
    pool = tuple(iterable)
    count = len(pool) if r is None else r
    if count == 0:
        yield ()
        return
    for at, first in enumerate(pool):
        yield from ((first, *rest) for rest in permutations(pool[:at] + pool[at + 1 :], count - 1))


def zip_longest(*iterables, fillvalue=None):
    columns = [list(each) for each in iterables]
    for at in range(max(map(len, columns), default=0)):
        yield tuple(column[at] if at < len(column) else fillvalue for column in columns)


def islice(iterable, *bounds):
    return iter(list(iterable)[slice(*bounds)])


def repeat(value, times):
    return iter([value] * times)


def pairwise(iterable):
    items = list(iterable)
    return ((items[at - 1], items[at]) for at in range(1, len(items)))


def starmap(function, iterable):
    return (function(*arguments) for arguments in iterable)


def takewhile(predicate, iterable):
    for item in iterable:
        if not predicate(item):
            return
        yield item


def factorial(n):
    if n < 0:
        raise ValueError("a negative number has no factorial")
    return math.prod(range(1, n + 1))


def comb(n, k):
    steps = itertools.accumulate(range(k), lambda count, at: count * (n - at) // (at + 1), initial=1)
    return list(steps)[-1]


def isclose(a, b, *, rel_tol=1e-9, abs_tol=0.0):
    return a == b or (math.isfinite(a - b) and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def itemgetter(*keys):
    return lambda owner: owner[keys[0]] if len(keys) == 1 else tuple(owner[key] for key in keys)


def attrgetter(*names):
    return lambda owner: getattr(owner, names[0]) if len(names) == 1 else tuple(getattr(owner, n) for n in names)


class SimpleNamespace:
    def __init__(self, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)

    def __eq__(self, other):
        return isinstance(other, SimpleNamespace) and vars(self) == vars(other)


class nullcontext:
    def __init__(self, enter_result=None):
        self.enter_result = enter_result

    def __enter__(self):
        return self.enter_result

    def __exit__(self, kind, error, trace):
        return False


class suppress(nullcontext):
    def __init__(self, *exceptions):
        super().__init__()
        self.exceptions = exceptions

    def __exit__(self, kind, error, trace):
        return isinstance(error, self.exceptions)
