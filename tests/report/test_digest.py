from hypothesis import given
from hypothesis import strategies as st

from needlesight.report.digest import Digest


@given(st.lists(st.floats(0, 1), min_size=1, max_size=300))
def test_a_digest_is_bounded_in_order_and_keeps_the_best(merits):
    digest = Digest(6)
    for item in enumerate(merits):
        digest.add(item, item[1])
    assert min(len(merits), 4) <= len(digest.items) <= 6 and digest.items == sorted(digest.items)
    assert max(merit for _, merit in digest.items) == max(merits)
