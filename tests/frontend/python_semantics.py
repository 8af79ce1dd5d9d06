"""Assertions about Python that tilert's evaluator must agree with. Python itself runs them too."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import itertools
import math
import operator
import os
import types
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

calls = 0
REGISTRY = {}
REGISTRY["first"] = 1
LATE = 1
EARLY = LATE + 1
LATE = 10


def register(function):
    REGISTRY[function.__name__] = function
    return function


def raises(kind, action):
    try:
        action()
    except kind:
        return True
    return False


def check_integers():
    assert (-7 // 2, -7 % 2, 7 // -2, 7 % -2) == (-4, 1, -4, -1)
    assert (2**100 >> 98, -1 >> 70, 2**-2, 7 / 2) == (4, -1, 0.25, 3.5)
    assert (~5, 6 & 3, 6 | 3, 6 ^ 3, 1 << 40) == (-6, 2, 7, 5, 1099511627776)
    assert (0x_FF, 0b101, 0o17, 1_000) == (255, 5, 15, 1000)
    assert (True + True, True & False, int("-12"), int("ff", 16), int(-2.9)) == (2, False, -12, 255, -2)
    assert ((255).bit_length(), (0).bit_length(), (11).bit_count()) == (8, 0, 3)
    assert (divmod(-7, 2), pow(3, 4, 5), abs(-3)) == ((-4, 1), 1, 3)
    assert raises(ZeroDivisionError, lambda: 1 // 0)


def check_floats():
    assert (round(2.5), round(3.5), round(2.675, 2), round(1250, -2)) == (2, 4, 2.67, 1200)
    assert (-7.5 // 2, -7.5 % 2, 1e3, 16**0.5) == (-4.0, 0.5, 1000, 4)
    assert float("inf") > 1e308 > -float("inf") and float("nan") != float("nan")
    assert (math.ceil(7 / 2), math.floor(-0.5), math.log2(1024), math.isqrt(99)) == (4, -1, 10, 9)
    assert (math.gcd(12, 18), math.lcm(4, 6), math.prod([2, 3, 4]), math.log(8, 2)) == (6, 12, 24, 3)
    assert (math.copysign(2, -0.0), math.ldexp(3, 4)) == (-2, 48)


def check_logic():
    empty, three = [], 3
    assert (empty or three, three and empty, not empty) == (3, [], True)
    assert 1 < three <= 3 != 4 and not 1 < three < 2
    assert (three if empty else -three) == -3 and (found := three * 2) == 6 and found == 6
    assert three in (1, 3) and three not in {4} and "at" in "cat" and empty is not None
    assert (1, 2) < (1, 3) < (2,) and [1, [2]] == [1, [2]] and [1] != (1,)


def check_strings():
    name, width = "tile", 7
    assert f"{name!r:>{width}}|{3.14159:.2f}|{255:#06x}|{10**6:,}|{width=}" == " 'tile'|3.14|0x00ff|1,000,000|width=7"
    assert ("%s_%03d" % (name, 5), "{1}{0}{x}".format(1, 2, x=3)) == ("tile_005", "213")  # noqa: UP031, UP032
    assert (name[1:3], name[::-1], name * 2, name.upper(), len("é")) == ("il", "elit", "tiletile", "TILE", 1)
    assert (" a, b ".strip().split(", "), "-".join(name).rsplit("-", 1)) == (["a", "b"], ["t-i-l", "e"])
    assert (name.replace("t", "m"), name.startswith(("x", "ti")), "12".isdigit()) == ("mile", True, True)
    assert ("sm_90a".partition("_"), name.index("l"), ord("a"), chr(98)) == (("sm", "_", "90a"), 2, 97, "b")
    assert str([1.0, 1e20, "it's", None, (2,), {1: True}]) == """[1.0, 1e+20, "it's", None, (2,), {1: True}]"""


def check_lists():
    items = [3, 1, 2]
    alias = items
    items += [5]
    items.insert(0, items.pop())
    assert alias == [5, 3, 1, 2] and (items[-1], items[1:], items[::2]) == (2, [3, 1, 2], [5, 1])
    assert sorted(items, key=lambda x: x % 2, reverse=True) == [5, 3, 1, 2]
    first, *middle, (a, b) = [*items, (7, 8)]
    assert (first, middle, a, b) == (5, [3, 1, 2], 7, 8)
    items[1:3] = [0]
    del items[0]
    assert items == [0, 2] and list(range(10, 0, -4)) == [10, 6, 2] and len(range(3, 9)) == 6
    assert list(zip("ab", itertools.chain([1], [2]), strict=True)) == [("a", 1), ("b", 2)]
    assert (min(items), max(1, 5, 3), sum(items, 1), any(items), all(items)) == (0, 5, 3, True, False)
    assert raises(IndexError, lambda: items[2])


def check_dicts_and_sets():
    sizes = {"m": 1, **dict.fromkeys("nk", 2)} | {"m": 3}
    sizes.setdefault("z", 4)
    del sizes["n"]
    assert list(sizes.items()) == [("m", 3), ("k", 2), ("z", 4)] and sizes.get("n", 0) == 0
    assert {1: "a", 1.0: "b"}[True] == "b"  # noqa: F601
    assert {1, 2, 3} - {2} == {3, 1} and {1} <= {1, 2} and {1, 2} & {2, 3} == {2}
    assert {1, 2}.issubset([1, 2, 3]) and {1, 2}.intersection([2]) == {2} and sizes.keys() - {"m"} == {"k", "z"}
    groups = collections.defaultdict(list)
    groups["a"].append(1)
    assert groups == {"a": [1]} and raises(KeyError, lambda: sizes["n"])


def check_comprehensions_and_generators():
    def tiles(limit):
        for size in (16, 32, 64):
            if size > limit:
                return
            yield size
        yield from [128]

    assert [(i, j) for i in range(3) for j in range(i) if i + j > 1] == [(2, 0), (2, 1)]
    assert {k: v for v, k in enumerate("ab", 1)} == {"a": 1, "b": 2} and {i % 2 for i in range(5)} == {0, 1}
    assert next((i for i in range(9) if i > 20), None) is None
    assert (list(tiles(32)), list(tiles(64)), list(tiles(1))) == ([16, 32], [16, 32, 64, 128], [])
    assert list(itertools.product("ab", [1, 2])) == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]
    assert list(itertools.accumulate([1, 2, 3], initial=0)) == [0, 1, 3, 6]


def check_functions():
    def takes(a, /, b=2, *rest, c, **more):
        return a, b, rest, c, more

    def counter():
        count = 0

        def advance():
            nonlocal count
            global calls
            count += 1
            calls += 1
            return count

        return advance

    @functools.lru_cache(maxsize=None)  # noqa: UP033
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    advance = counter()
    assert (advance(), advance(), counter()(), calls) == (1, 2, 1, 3)
    assert takes(*[1, 5, 6], **{"c": 3, "a": 4}) == (1, 5, (6,), 3, {"a": 4})
    assert functools.partial(takes, 1, c=2)(c=3) == (1, 2, (), 3, {})
    assert functools.reduce(operator.mul, [2, 3], 4) == 24 and fibonacci(80) == 23416728348467685
    assert raises(TypeError, lambda: takes(1))


def check_control_flow():
    seen = []
    for i in range(9):
        if i == 1:
            continue
        if i == 3:
            break
        seen.append(i)
    else:
        seen.append("never")
    while len(seen) < 3:
        seen.append(9)
    else:
        seen.append("else")
    try:
        raise KeyError("k")
    except ValueError:
        seen.append("never")
    except LookupError as error:
        seen.append(error.args)
    finally:
        seen.append("finally")
    assert seen == [0, 2, 9, "else", ("k",), "finally"]


@register
def registered():
    return 5


def check_module_level():
    try:
        import a_module_that_is_not_installed as optional
    except ImportError:
        optional = None
    assert (EARLY, LATE, optional) == (2, 10, None)
    assert list(REGISTRY) == ["first", "registered"] and REGISTRY["registered"]() == 5
    assert os.getenv("A_VARIABLE_THAT_IS_NOT_SET", "x") == "x" and "A_VARIABLE_THAT_IS_NOT_SET" not in os.environ


@dataclass(frozen=True)
class Options:
    LIMIT: ClassVar[int] = 8
    group: int
    scale: float = 1.0
    stages: tuple = field(default_factory=tuple)

    def __post_init__(self):
        if self.group < 1:
            raise ValueError("group")

    @property
    def doubled(self):
        return self.group * 2

    @classmethod
    def widest(cls):
        return cls(cls.LIMIT)


def check_dataclasses():
    options = Options(4, stages=(1,))
    assert options.doubled == 8 and Options.widest() == Options(8) and {Options(1): 2}[Options(1)] == 2
    assert repr(dataclasses.replace(options, scale=0.5)) == "Options(group=4, scale=0.5, stages=(1,))"
    assert dataclasses.asdict(options) == {"group": 4, "scale": 1.0, "stages": (1,)}
    assert raises(ValueError, lambda: Options(0)) and raises(AttributeError, lambda: setattr(options, "group", 1))


class Tile(NamedTuple):
    rows: int
    columns: int = 8

    def area(self):
        return self.rows * self.columns


def check_named_tuples():
    rows, columns = tile = Tile(4)
    assert (rows, columns, tile.area(), tile._replace(rows=1)) == (4, 8, 32, Tile(1, 8)) and tile == (4, 8)
    assert collections.namedtuple("Pair", "a b")(1, b=2)._asdict() == {"a": 1, "b": 2}


class Mode(enum.Enum):
    PLAIN = enum.auto()
    FAST = enum.auto()


class Bits(enum.IntEnum):
    FOUR = 4
    EIGHT = 8


def check_enums():
    assert (Mode.FAST.value, Mode(1).name, Mode["FAST"], str(Mode.PLAIN)) == (2, "PLAIN", Mode.FAST, "Mode.PLAIN")
    assert Mode.FAST != 2 and Bits.FOUR == 4 and 32 // Bits.EIGHT == 4 and list(Bits) == [4, 8]
    assert Mode.FAST in Mode and Mode.FAST is not Mode.PLAIN and raises(ValueError, lambda: Mode(3))


def check_classes():
    class Shape:
        def __init__(self, *extents):
            self.extents = extents

        def __len__(self):
            return len(self.extents)

        def __add__(self, other):
            return type(self)(*self.extents, other)

        def describe(self):
            return "shape"

    class Square(Shape):
        @staticmethod
        def sides():
            return 4

        def describe(self):
            return "square " + super().describe()

    square = Square(2) + 2
    assert (len(square), square.describe(), Square.sides(), type(square).__name__) == (2, "square shape", 4, "Square")
    assert isinstance(square, Shape) and isinstance(True, int | str) and not isinstance(1.0, (int, list))
    assert issubclass(Square, Shape) and not hasattr(square, "area") and getattr(square, "area", 1) == 1


def check_match():
    @dataclass
    class Tile:
        rows: int
        columns: int

    class Mode(enum.Enum):
        FAST = 1

    def describe(value):
        match value:
            case None | True:
                return "constant"
            case "a" | -2 as which:
                return which
            case Mode.FAST:
                return "fast"
            case (first, *middle, last) if first < last:
                return middle
            case [(only,)]:
                return only
            case {"k": 1, **rest}:
                return rest
            case Tile(1, columns=n):
                return n
            case int(n):
                return -n
        return "none"

    subjects = [None, -2, Mode.FAST, [1, 2, 3, 4], (4, 1), [[7]], {"k": 1, "j": 2}, Tile(1, 5), Tile(2, 5), 1, "ab"]
    assert list(map(describe, subjects)) == ["constant", -2, "fast", [2, 3], "none", 7, {"j": 2}, 5, "none", -1, "none"]


def check_context_managers():
    log = []

    class Catcher:
        def __enter__(self):
            return "entered"

        def __exit__(self, kind, error, trace):
            log.append(str(error))
            return kind is not None and issubclass(kind, LookupError)

    @contextlib.contextmanager
    def around(name):
        try:
            yield name
        finally:
            log.append("after")

    def leave_early():
        with around("inside") as name, contextlib.nullcontext(2) as two:
            return name * two

    with Catcher() as word:
        log.append(word)
    with Catcher(), around(""):
        raise IndexError("caught")
    with contextlib.suppress(ValueError), Catcher():
        raise ValueError("passed on")
    assert leave_early() == "insideinside"
    assert log == ["entered", "None", "after", "caught", "passed on", "after"]


def check_options_of_dataclasses():
    @dataclass(kw_only=True, order=True)
    class Base:
        stages: int = 2
        note: str = field(default="", compare=False)

    @dataclass
    class Derived(Base):
        rows: int
        factor: dataclasses.InitVar[int]
        _: dataclasses.KW_ONLY
        columns: int = 1

        def __post_init__(self, factor):
            self.rows *= factor

    assert vars(Derived(3, 4, columns=5)) == {"stages": 2, "note": "", "rows": 12, "columns": 5}
    assert Base(note="a") == Base(note="b") and Base(stages=1) < Base() and dataclasses.is_dataclass(Base)
    assert list(enum.Enum("Colour", "red green").__members__) == ["red", "green"]
    assert enum.IntEnum("Size", {"small": 4})(4).name == "small"


def check_flags():
    class Use(enum.Flag):
        BIAS = enum.auto()
        MASK = enum.auto()
        SINK = enum.auto()

    class Access(enum.IntFlag):
        READ = 1
        WRITE = 2

    both = Use.BIAS | Use.SINK
    assert (both.value, Use.SINK in both, Use.MASK in both, bool(both & Use.MASK)) == (5, True, False, False)
    assert ~both is Use.MASK and Use(5) == both and isinstance(both, Use)
    assert (Access.READ | Access.WRITE) + 1 == 4 and Access.WRITE & 3 == 2


def check_hooks_of_classes():
    class Table:
        subclasses: ClassVar = []

        def __init__(self):
            self.entries = {}

        def __init_subclass__(cls):
            Table.subclasses.append(cls.__name__)

        def __setitem__(self, key, value):
            self.entries[key] = value

        def __getattr__(self, name):
            return self.entries[name]

        def __neg__(self):
            return "negated"

        def __gt__(self, other):
            return other == 1

        @property
        def size(self):
            return self.entries["size"]

        @size.setter
        def size(self, value):
            self["size"] = 2 * value

    class Wide(Table):
        pass

    table = Wide()
    table["rows"], table.size, table.spare = 3, 4, 5
    del table.spare
    assert (table.rows, table.size, -table, table > 1, Table.subclasses) == (3, 8, "negated", True, ["Wide"])
    assert list(vars(table)) == ["entries"]


def check_more_of_the_standard_modules():
    assert list(itertools.combinations("abc", 2)) == [("a", "b"), ("a", "c"), ("b", "c")]
    assert list(itertools.permutations([1, 1, 2], 2)) == [(1, 1), (1, 2), (1, 1), (1, 2), (2, 1), (2, 1)]
    assert list(itertools.zip_longest("a", "bc", fillvalue=0)) == [("a", "b"), (0, "c")]
    assert list(itertools.starmap(operator.pow, itertools.pairwise([2, 3, 2]))) == [8, 9]
    assert list(itertools.islice(itertools.repeat(7, 5), 1, 3)) == [7, 7]
    assert list(itertools.takewhile(lambda n: n < 3, [1, 2, 3, 1])) == [1, 2]
    assert (math.comb(5, 2), math.factorial(5), math.frexp(-24.0)) == (10, 120, (-0.75, 5))
    assert math.isclose(0.1 + 0.2, 0.3) and not math.isclose(1, 1.1)
    assert operator.itemgetter(1)("ab") == "b" and operator.attrgetter("x")(types.SimpleNamespace(x=1)) == 1
    options = types.SimpleNamespace(sizes={"m": [1]})
    shallow, deep = copy.copy(options), copy.deepcopy(options)
    options.sizes["m"].append(2)
    assert (shallow.sizes, deep.sizes) == ({"m": [1, 2]}, {"m": [1]}) and shallow is not options
    halve = functools.partial(pow, 2, exp=-1)
    assert (halve.func is pow, halve.args, halve.keywords) == (True, (2,), {"exp": -1})


if __name__ == "__main__":
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
