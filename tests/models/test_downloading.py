from types import SimpleNamespace

from recipeplan.models import downloading


def test_a_download_s_size_is_said_before_it_starts(monkeypatch, caplog, tmp_path):
    said_by_then = []

    def hub(name, allow_patterns, dry_run=False):
        if dry_run:
            return [SimpleNamespace(file_size=1.7e9, will_download=is_new) for is_new in (1, 1, 0)]
        said_by_then.extend(caplog.messages)
        return tmp_path

    monkeypatch.setattr(downloading, "snapshot_download", hub)
    assert downloading.checkpoint_folder("some/model") == tmp_path
    assert said_by_then == ["Downloading some/model, once: 3.4 GB"]
