from cxrflow.training.cache import kept, kept_while_alike


def test_a_damaged_folder_is_made_again(tmp_path):
    made = []

    def make(folder):
        made.append((folder / "weights").write_text("sound"))

    (kept(tmp_path / "a", make) / "weights").write_text("rotten")
    kept(tmp_path / "a", make)
    assert ((kept(tmp_path / "a", make) / "weights").read_text(), len(made)) == ("sound", 2)


def test_reuse_ends_when_the_images_grow_shrink_or_no_longer_suit(tmp_path):
    def folder_for(images, suits=True):
        return kept_while_alike(tmp_path / "key", [*map(str, images)], lambda _: None, lambda *_: suits)

    first = folder_for(range(100))
    assert folder_for(range(105)) == first
    assert folder_for(range(200)) != first
    assert folder_for(range(1, 100)) != first
    assert folder_for(range(106), suits=False) != first
