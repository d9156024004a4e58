import pytest

from ddrs.loss import projection


@pytest.fixture(params=["one chunk", "many chunks"])
def chunks(request, monkeypatch):
    if request.param == "many chunks":
        monkeypatch.setattr(projection, "CPU_CHUNK_LOGITS", 1)
        monkeypatch.setattr(projection, "MIN_CHUNK_FRAMES", 20)
