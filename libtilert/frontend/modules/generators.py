"""The generators of `T.rng_init` that are linear recurrences, seeded and split into sequences as cuRAND does it.

To skip n steps, such a generator takes the polynomial x**n modulo its characteristic polynomial, and evaluates that
with "one step" for x (Haramoto et al., 2008). It needs no tables of matrices.
"""

from collections.abc import Callable, Sequence

import tilelang.language as T


def _assign(array: T.LocalBuffer, words: Sequence[T.PrimExpr]) -> None:
    for index, word in enumerate(words):
        T.buffer_store(array, word, [index])


def _array(words: Sequence[T.PrimExpr]) -> T.LocalBuffer:
    array = T.alloc_local((len(words),), T.uint32)
    _assign(array, words)
    return array


def _words(array: T.LocalBuffer) -> list[T.PrimExpr]:
    return [array[index] for index in range(array.shape[0])]


class _Recurrence:
    """A subclass has `step` for a state, `times_x` for a polynomial, and `evaluate`, which takes either."""

    @T.inline
    def skip(self, count: T.PrimExpr, leap: Sequence[int]) -> None:
        """Goes `count` times as far as the polynomial `leap` does."""
        power, left = _array(leap), T.alloc_var(T.uint64, count)
        while left != 0:
            if left & 1 != 0:
                self.evaluate(power, self.state, self.step)
            self.evaluate(_array(_words(power)), power, self.times_x)
            left >>= 1


class Xorwow(_Recurrence):
    """Marsaglia's, of 2003. A polynomial is 160 bits, the lowest first."""

    X = (2, 0, 0, 0, 0)
    X_TO_160 = (0x00060001, 0x08610030, 0x00062121, 0x0F3C0035, 0x00000F0E)
    X_TO_2_TO_67 = (0x26294934, 0x77BBC248, 0x1A87DAD0, 0x930052D4, 0x947E6DD2)
    INCREMENT = 362437

    def __init__(self, seed: T.PrimExpr, sequence: T.PrimExpr, offset: T.PrimExpr) -> None:
        low = (T.uint32(seed) ^ 0xAAD26B49) * 1099087573
        high = (T.uint32(seed >> 32) ^ 0xF7DCEFDD) * T.uint32(2591861531)
        self.state = _array([low + 123456789, low ^ 362436069, high + 521288629, high ^ 88675123, low + 5783321])
        self.counter = _array([low + high + 6615241 + T.uint32(offset) * self.INCREMENT])
        self.skip(sequence, self.X_TO_2_TO_67)
        self.skip(offset, self.X)

    @T.inline
    def next(self) -> T.PrimExpr:
        self.step(self.state)
        self.counter[0] += self.INCREMENT
        return self.state[4] + self.counter[0]

    @T.inline
    def step(self, state: T.LocalBuffer) -> None:
        mixed = state[0] ^ (state[0] >> 2)
        newest = state[4] ^ (state[4] << 4) ^ mixed ^ (mixed << 1)
        _assign(state, [*_words(state)[1:], newest])

    @T.inline
    def times_x(self, terms: T.LocalBuffer) -> None:
        carried = -(terms[4] >> 31)
        for word in T.unroll(4, 0, -1):
            terms[word] = terms[word] << 1 | terms[word - 1] >> 31
        terms[0] <<= 1
        _assign(terms, [word ^ (carried & rest) for word, rest in zip(_words(terms), self.X_TO_160, strict=True)])

    @T.inline
    def evaluate(self, polynomial: T.LocalBuffer, vector: T.LocalBuffer, step: Callable) -> None:
        total = _array([0] * 5)
        for word in T.unroll(5):
            for bit in T.serial(32):
                chosen = -(polynomial[word] >> bit & 1)
                for index in T.unroll(5):
                    total[index] ^= vector[index] & chosen
                step(vector)
        _assign(vector, _words(total))


class _Component(_Recurrence):
    """One of the two recurrences of MRG32k3a. Each value is a sum of the three before it, times `factors`."""

    def __init__(self, modulus: int, factors: Sequence[int], seeds: Sequence[T.PrimExpr]) -> None:
        self.modulus = T.uint64(modulus)
        self.factors = [factor % modulus for factor in factors]
        self.state = _array([self.multiply_add(seed, 12345, 0) for seed in seeds])

    def multiply_add(self, a: T.PrimExpr, b: T.PrimExpr, c: T.PrimExpr) -> T.PrimExpr:
        return (T.uint64(a) * T.uint64(b) + T.uint64(c)) % self.modulus

    @T.inline
    def step(self, state: T.LocalBuffer) -> None:
        oldest = self.multiply_add(state[0], self.factors[0], 0)
        newest = self.multiply_add(state[2], self.factors[2], self.multiply_add(state[1], self.factors[1], oldest))
        _assign(state, [state[1], state[2], newest])

    @T.inline
    def times_x(self, terms: T.LocalBuffer) -> None:
        low, middle, carried = _words(terms)
        _assign(terms, [self.multiply_add(carried, *pair) for pair in zip(self.factors, (0, low, middle), strict=True)])

    @T.inline
    def evaluate(self, polynomial: T.LocalBuffer, vector: T.LocalBuffer, step: Callable) -> None:
        total = _array([0] * 3)
        for term in T.unroll(3):
            for index in T.unroll(3):
                total[index] = self.multiply_add(polynomial[term], vector[index], total[index])
            step(vector)
        _assign(vector, _words(total))


class Mrg32k3a:
    """L'Ecuyer's, of 1999. Its values are from 1 to the first modulus."""

    X = (0, 1, 0)
    X_TO_2_TO_76 = ((82758667, 1871391091, 4127413238), (1511326704, 3759209742, 1610795712))

    def __init__(self, seed: T.PrimExpr, sequence: T.PrimExpr, offset: T.PrimExpr) -> None:
        low = T.Select(seed == 0, 1, T.uint32(seed) ^ 0x55555555)
        high = T.Select(seed == 0, 1, T.uint32(seed >> 32) ^ 0xAAAAAAAA)
        self.first = _Component(4294967087, (-810728, 1403580, 0), (low, high, low))
        self.second = _Component(4294944443, (-1370589, 0, 527612), (high, low, high))
        for component, leap in zip((self.first, self.second), self.X_TO_2_TO_76, strict=True):
            component.skip(sequence, leap)
            component.skip(offset, self.X)

    def next(self) -> T.PrimExpr:
        for component in (self.first, self.second):
            component.step(component.state)
        first, second = self.first.state[2], self.second.state[2]
        return first - second + T.Select(first <= second, T.uint32(self.first.modulus), 0)
