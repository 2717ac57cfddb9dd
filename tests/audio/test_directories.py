from edge_ser.audio import find_recordings


def test_find_recordings_visits_linked_directories_once(tmp_path):
    directory = tmp_path / "clips"
    for name in ("clips/sad/a.wav", "clips/.b.wav", "clips/c.txt", "far/d.mov", "beside.wav"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {"self": ".", "up": "..", "alias": "sad", "linked": "../far", "twice": "../far"}
    for name, target in links.items():
        (directory / name).symlink_to(target)
    assert find_recordings(directory) == [directory / "linked/d.mov", directory / "sad/a.wav"]
