"""A holder that has been overtaken writes nothing, even before its renewing thread has noticed."""

import pytest

from builder.model.runs.run import LeaseLostError
from builder.model.runs.state import DeliveryRecord
from builder.runtime.lease import Lease


def test_an_overtaken_holder_can_neither_write_nor_free_the_lease(ws):
    states = ws.runtime.store.states
    stalled, successor = Lease(ws.runtime, "Media"), Lease(ws.runtime, "Media")
    assert stalled.acquire() and not successor.acquire()
    states.expire(stalled.token)
    assert successor.acquire()
    successor.set(manifest="newer")

    with pytest.raises(LeaseLostError):
        stalled.set(manifest="older")
    with pytest.raises(LeaseLostError):
        stalled.record(DeliveryRecord(key="whole"))
    stalled.release()

    state = states.get("Media")
    assert (state.manifest, state.deliveries, state.leased) == ("newer", [], True)
    successor.release()
