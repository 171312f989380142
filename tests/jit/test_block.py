import copy
import gc
import pickle
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import pytest

from saltus.jit.block import copied
from saltus.jit.layout import load, save
from saltus.jit.native import bind
from saltus.jit.structs import Flags, Indices, Longs, Reals, Struct, Table


class Fixed(Table):
    items: Indices


class Leaf(Struct):
    marks: Flags
    weight: float
    owner: Any


class Root(Struct):
    fixed: Fixed
    values: Reals
    empty: Indices
    leaves: list[Leaf]
    again: Leaf
    later: Leaf
    scale: Callable[[float], float]
    count: int


def double(value: float) -> float:
    return 2 * value


def work(root: Root) -> float:
    """Read through every pointer, and write to all that a copy owns."""
    root.count += 1
    root.values[0] += root.fixed.items[0]
    root.leaves[0].weight = root.scale(root.again.weight)
    root.again.marks[2] += 1
    return root.count + root.values[0] + root.again.weight + root.leaves[0].marks[2]


def work_later(root: Root) -> float:
    root.later.weight += root.later.marks[0]
    return root.later.weight


@pytest.fixture(autouse=True, params=[False, True], ids=["compiled", "uncompiled"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", numba.config.DISABLE_JIT or request.param)


@pytest.fixture(params=[0, 1, 2], ids=["built", "copy", "copy of a copy"])
def root(request):
    leaf = Leaf(marks=[1, 2, 3], weight=0.5)
    made = Root(fixed=Fixed(items=[7]), values=[10, 0], empty=[], leaves=[leaf], again=leaf, count=9)
    made.scale = bind(double)
    for _ in range(request.param):
        made = copied(made)
    return made


def test_kernels_and_python_see_one_state_in_each_copy(root):
    twin = copied(root)
    assert [bind(work)(twin), bind(work)(twin), bind(work)(root)] == [32, 42, 32]
    assert (twin.count, twin.values.tolist(), twin.again.marks.tolist()) == (11, [24, 0], [1, 2, 5])
    root.values[0], root.count = 0, 0
    assert bind(work)(copied(root)) == 15
    assert twin.fixed is root.fixed and twin.again is twin.leaves[0] and twin.empty.shape == (0,)
    assert isinstance(twin, Root) and "again" in vars(twin) and "later" not in vars(twin)


def test_what_is_attached_later_stays_outside_the_block_and_is_copied_too(root):
    size = len(copied(root)._home.words)
    root.values, root.later = np.full(1000, 100.0), Leaf(marks=[4], weight=1)
    root.leaves = [Leaf(marks=[0, 0, 50])]
    twin = copied(root)
    last = copied(twin)
    for each in (last, twin, root):
        assert (bind(work)(each), bind(work_later)(each)) == (167.5, 5)
    assert len(last._home.words) == size and len(last.values) == 1000


def test_cycles_and_pickles_keep_the_shape_of_the_graph():
    leaf = Leaf(marks=[1], weight=0.5)
    leaf.owner = root = Root(leaves=[leaf], again=leaf, count=3)
    for twin in (copied(root), pickle.loads(pickle.dumps(copied(root))), copy.deepcopy(copied(root))):
        assert twin.again.owner is twin and twin.leaves[0] is twin.again is not leaf
        assert (twin.count, twin.again.weight) == (3, 0.5)


def test_a_shared_node_is_kept_or_replaced():
    kept, dropped, stand_in = np.zeros(2), Leaf(marks=[1]), Leaf(marks=[6])
    root = Root(values=kept, later=dropped)
    twin = copied(copied(root, lambda: [(kept, kept), (dropped, stand_in)]))
    assert twin.values is kept and twin.later is stand_in and root.later is dropped
    assert bind(work_later)(twin) == 6 and bind(work_later)(root) == 1


def test_a_copy_outlives_its_original_and_is_freed_without_the_collector(root):
    gc.disable()
    try:
        twin = copied(root)
        last, words = copied(twin), weakref.ref(twin._home.words)
        assert twin.leaves[0].marks[0] == 1
        del twin
        assert words() is None and bind(work)(last) == 32
    finally:
        gc.enable()


def test_threads_may_copy_at_once(root):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: bind(work)(copied(root)), range(40))) == {32}


Mover = Callable[[Longs, Longs, int, int, Longs, int], None]


class Rewinder(Struct):
    save: Mover
    load: Mover
    words: Longs
    saved: Longs
    size: int
    start: int
    pointers: Longs
    count: int


def rewind(root: Root, it: Rewinder) -> float:
    it.save(it.words, it.saved, it.size, it.start, it.pointers, it.count)
    root.count, root.values[0] = 1000, 1000.0
    it.load(it.saved, it.words, it.size, it.start, it.pointers, it.count)
    return root.count + root.values[0]


def test_a_kernel_can_save_and_load_the_block_that_it_is_working_on(root):
    twin = copied(root)
    block, layout = twin._home, twin._home.layout
    twin.later = Leaf(marks=[4], weight=1)
    it = Rewinder(save=bind(save), load=bind(load), words=block.words, saved=np.zeros(layout.size))
    it.size, it.start, it.pointers, it.count = (
        layout.size,
        block.address,
        layout.pointers,
        len(layout.pointers),
    )
    assert bind(rewind)(twin, it) == 19 and bind(work)(twin) == 32 and bind(work_later)(twin) == 5
