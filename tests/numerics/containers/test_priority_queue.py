import numpy as np
import pytest

from saltus.numerics.containers.priority_queue import PriorityQueue, clear, first_time, pop, promote, push


@pytest.mark.parametrize("in_line", [0.0, 0.7, 1.0])
@pytest.mark.parametrize("spread", [1, 3, 1000])
@np.errstate(invalid="ignore")
def test_entries_leave_by_time_then_tie_then_rank(in_line, spread):
    generator, queue, waiting = np.random.default_rng(1), PriorityQueue.of((), (), (), 2), {}
    for step, rank in enumerate(generator.permutation(1500)):
        if step == 700:
            clear(queue)
            waiting.clear()
        elif waiting and generator.random() < (0.6 if step % 300 > 150 else 0.35):
            del waiting[queue.first]
            pop(queue)
        else:
            if not queue.unused:
                queue = PriorityQueue.of(queue.time, queue.tie, queue.rank, 2 * queue.size)
            key = float(step // 2 + generator.integers(spread)), generator.integers(2), rank
            entry = push(queue, *key, generator.random() < in_line)
            assert entry not in waiting
            waiting[entry] = key
        assert first_time(queue) == min(waiting.values(), default=[np.inf])[0]
        assert not waiting or queue.first == min(waiting, key=waiting.get)


@np.errstate(invalid="ignore")
def test_a_promoted_entry_leaves_first():
    queue, order = PriorityQueue.of([1.0, 1.0, 1.0, 2.0], [0, 0, 0, 0], [0, 1, 2, 3], 5), []
    promote(queue, 2)
    while first_time(queue) < np.inf:
        order.append(queue.first)
        pop(queue)
    assert order == [2, 0, 1, 3]
