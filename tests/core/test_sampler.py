from hypothesis import given
from hypothesis import strategies as st

from needlesight.core.sampler import Sampler


@given(st.lists(st.floats(0, 1), min_size=1, max_size=300))
def test_a_sample_is_bounded_in_order_and_keeps_the_best(merits):
    sampler = Sampler(6)
    for item in enumerate(merits):
        sampler.add(item, item[1])
    assert min(len(merits), 4) <= len(sampler.items) <= 6 and sampler.items == sorted(sampler.items)
    assert max(merit for _, merit in sampler.items) == max(merits)
