import sys

import jittensor as jt


def test_freeing_a_result_runs_no_python_that_could_swallow_an_interrupt():
    result, events = jt.ones(3) + 1, []
    free, address = result._storage.bin, result.data_ptr()
    sys.setprofile(lambda frame, event, argument: events.append(event))
    del result
    sys.setprofile(None)
    assert "call" not in events
    assert free.count(address) == 1


def test_a_resized_result_frees_each_block_once():
    result = jt.ones(3) + 1
    blocks = [(result._storage.bin, result.data_ptr())]
    result.resize_(5000)
    blocks.append((result._storage.bin, result.data_ptr()))
    assert [free.count(address) for free, address in blocks] == [1, 0]
    del result
    assert [free.count(address) for free, address in blocks] == [1, 1]
