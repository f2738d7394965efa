import zlib

import msgpack
import numpy as np
import pytest

import occam


def rewritten(path, folder, change):
    content = path.read_bytes()
    contents = msgpack.unpackb(content[12:])
    change(contents)
    body = msgpack.packb(contents)
    (folder / "changed.occam").write_bytes(content[:8] + zlib.crc32(body).to_bytes(4, "little") + body)
    return folder / "changed.occam"


@pytest.mark.parametrize("name", ["classes.occam", "mug.occam", "job.occam"])
def test_loading_and_saving_changes_nothing(shown, tmp_path, name):
    occam.load_model(shown / name).save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == (shown / name).read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_any_flipped_bit_or_lost_tail_is_refused_by_name(shown, tmp_path):
    content, path = (shown / "mug.occam").read_bytes(), tmp_path / "torn.occam"
    for at in [0, 9, *np.random.default_rng(0).integers(len(content), size=20)]:
        for damaged in (content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(occam.OccamError, match=r"torn\.occam"):
                occam.load_model(path)


def test_a_newer_model_asks_for_an_upgrade(shown, tmp_path):
    with pytest.raises(occam.OccamError, match=r"version 2.*upgrade"):
        occam.load_model(rewritten(shown / "mug.occam", tmp_path, lambda contents: contents.update(version=2)))


def test_arrays_that_would_lead_a_kernel_astray_are_refused(shown, tmp_path):
    def overrun(contents):
        starts = contents["model"]["ensemble"]["fragments"]["starts"]
        starts["data"] = starts["data"][:-8] + (10**9).to_bytes(8, "little")

    with pytest.raises(occam.OccamError, match="damaged"):
        occam.load_model(rewritten(shown / "mug.occam", tmp_path, overrun))
